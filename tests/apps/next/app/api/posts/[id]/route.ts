import { findPost } from "../../../../../shop";

export async function GET(_request: Request, { params }: { params: Promise<{ id: string }> }) {
  const post = findPost((await params).id);
  return Response.json(post ?? null, { status: post ? 200 : 404 });
}
