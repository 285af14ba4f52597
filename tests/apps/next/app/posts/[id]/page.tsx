import { notFound } from "next/navigation";
import { Article } from "../../../../article";
import { findPost } from "../../../../shop";

export default async function PostPage({ params }: { params: Promise<{ id: string }> }) {
  return <Article post={findPost((await params).id) ?? notFound()} />;
}
