//! What the shop sells.

use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Product {
    pub id: &'static str,
    pub name: &'static str,
    /// In dollars.
    pub price: u32,
    pub summary: &'static str,
    story: &'static str,
    #[serde(skip)]
    pub image: &'static str,
}

impl Product {
    pub(super) fn with_id(id: &str) -> Option<&'static Self> {
        PRODUCTS.iter().find(|product| product.id == id)
    }

    /// Those that share a word with `text`, or all of them if it is blank.
    pub(super) fn matching(text: &str) -> Vec<&'static Self> {
        let wanted: Vec<_> = keywords(text).collect();
        let matches = |product: &&Self| {
            keywords(product.name).chain(keywords(product.summary)).any(|word| wanted.contains(&word))
        };
        PRODUCTS.iter().filter(|product| text.trim().is_empty() || matches(product)).collect()
    }
}

fn keywords(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|character: char| !character.is_alphabetic()).map(str::to_lowercase);
    words.map(|word| word.trim_end_matches('s').to_owned()).filter(|word| word.len() > 2)
}

pub(super) static PRODUCTS: [Product; 6] = [
    Product {
        id: "mug",
        name: "Enamel mug",
        price: 14,
        summary: "Steel in a coat of glass.",
        story: "It holds a third of a litre, sits on a stove, and only looks better for a chip or two.",
        image: include_str!("images/mug.svg"),
    },
    Product {
        id: "lantern",
        name: "Storm lantern",
        price: 48,
        summary: "A lamp no gale blows out.",
        story: "One filling burns for twenty hours, and every part of it can be bought again.",
        image: include_str!("images/lantern.svg"),
    },
    Product {
        id: "rope",
        name: "Manila rope",
        price: 22,
        summary: "Ten metres, three strands.",
        story: "It is soft in the hand, holds a knot when wet, and comes with both ends whipped.",
        image: include_str!("images/rope.svg"),
    },
    Product {
        id: "tote",
        name: "Canvas tote",
        price: 36,
        summary: "A bag cut from old sails.",
        story: "Its straps run under the base, so it carries ice, firewood or a week of books.",
        image: include_str!("images/tote.svg"),
    },
    Product {
        id: "compass",
        name: "Brass compass",
        price: 64,
        summary: "Finds north, needs no battery.",
        story: "The needle rides on a jewel and settles in two seconds, even in a choppy bay.",
        image: include_str!("images/compass.svg"),
    },
    Product {
        id: "beanie",
        name: "Wool beanie",
        price: 28,
        summary: "A hat, warm even when wet.",
        story: "It is knitted in one piece from oiled wool, with a cuff deep enough to cover the ears.",
        image: include_str!("images/beanie.svg"),
    },
];
