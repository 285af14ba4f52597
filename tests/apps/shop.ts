// What both sites sell and publish, and the record of what really happened at the origin.

export interface Post {
  id: string;
  title: string;
  teaser: string;
  body: string;
  paid: boolean;
}

export const posts: Post[] = [
  {
    id: "free",
    title: "Packing light",
    teaser: "Everyone may read this one.",
    body: "Roll your shirts, and leave the second pair of boots at home.",
    paid: false,
  },
  {
    id: "paid",
    title: "The hidden valley",
    teaser: "Subscribers learn where it is.",
    body: "Turn left at the zanzibar oak, then follow the stream uphill for nine hundred paces.",
    paid: true,
  },
];

export const findPost = (id: string) => posts.find((post) => post.id === id);

export const search = (words: string) =>
  ["Brass lantern", "Brass compass", "Wool beanie"].filter((name) => name.toLowerCase().includes(words.toLowerCase()));

// Next.js loads this module once for each route.
const shared = globalThis as { record?: { orders: string[]; messages: string[]; likes: number } };
export const record = (shared.record ??= { orders: [], messages: [], likes: 0 });
