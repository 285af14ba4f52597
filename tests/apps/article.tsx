import type { Post } from "./shop";

export function Article({ post }: { post: Post }) {
  return (
    <article id={`post-${post.id}`}>
      <h1>{post.title}</h1>
      <p className="teaser">{post.teaser}</p>
      <div className={post.paid ? "paywall" : "body"}>
        <p>{post.body}</p>
      </div>
    </article>
  );
}
