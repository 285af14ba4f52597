import { Like } from "../../../storefront";
import { checkOut, like } from "../actions";

/** The server renders this form with an `$ACTION_ID_` field, which places the order from any URL. */
export default function QuickOrder() {
  return (
    <>
      <form id="checkout" action={checkOut}>
        <input name="card" />
        <button>Pay</button>
      </form>
      <Like like={like} />
    </>
  );
}
