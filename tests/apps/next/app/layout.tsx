import Link from "next/link";
import type { ReactNode } from "react";

export const metadata = { title: "Outfitters" };

export default function Layout({ children }: { children: ReactNode }) {
  return (
    <html lang="en">
      <body>
        <nav>
          <Link id="to-home" href="/">Shop</Link> <Link id="to-free" href="/posts/free">Free post</Link>{" "}
          <Link id="to-paid" href="/posts/paid">Paid post</Link> <Link id="to-reader" href="/reader">Reader</Link>{" "}
          <Link id="to-contact" href="/contact">Contact</Link>
        </nav>
        <main>{children}</main>
      </body>
    </html>
  );
}
