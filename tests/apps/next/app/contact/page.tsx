"use client";

import { Contact } from "../../../storefront";
import { sendMessage } from "../actions";

export default function ContactPage() {
  return <Contact send={sendMessage} />;
}
