import { connection } from "next/server";
import { Suspense } from "react";
import { Like } from "../../../storefront";
import { like } from "../actions";

export default function Slow() {
  return (
    <Suspense fallback={<p>Loading</p>}>
      <Late />
    </Suspense>
  );
}

async function Late() {
  await connection();
  await new Promise((resolve) => setTimeout(resolve, 1500));
  return (
    <section id="late">
      <p>This free paragraph took its time, but everyone is welcome to read it.</p>
      <Like like={like} />
    </section>
  );
}
