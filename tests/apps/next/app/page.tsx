"use client";

import { Storefront } from "../../storefront";
import { buyNow, checkOut, find, like, openFeatured } from "./actions";

export default function Home() {
  return <Storefront {...{ buyNow, checkOut, find, like, openFeatured }} />;
}
