import { record } from "../../../../shop";

export const GET = () => Response.json(record);
