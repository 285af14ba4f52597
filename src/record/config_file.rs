//! Adds routes to a config, and leaves the rest of it as it was written.

use anyhow::{Context, bail};
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, TableLike, Value};

use super::route::RecordedRoute;
use crate::audit::printable;

/// The config with these routes in its site of this number, and those of them that it did not have.
pub fn add_routes<'r>(
    config: &str,
    site: usize,
    routes: &'r [RecordedRoute],
) -> anyhow::Result<(String, Vec<&'r RecordedRoute>)> {
    let text = config.strip_prefix('\u{feff}').unwrap_or(config);
    let mut document: DocumentMut = text.parse()?;
    let sites = document.get_mut("site").and_then(Item::as_array_of_tables_mut);
    let site = sites.and_then(|sites| sites.get_mut(site)).context("it has no such `[[site]]` table")?;
    let declared = site.entry("route").or_insert(ArrayOfTables::new().into());
    let mut added = Vec::new();
    for route in routes {
        let mut table = route.to_table();
        match declared {
            Item::ArrayOfTables(tables) if tables.iter().any(|known| takes_the_same(known, &table)) => {
                continue;
            }
            Item::ArrayOfTables(tables) => {
                table.decor_mut().set_prefix(format!("\n# Recorded: {}.\n", printable(&route.outcome)));
                tables.push(table);
            }
            Item::Value(Value::Array(list))
                if inline_tables(list).any(|known| takes_the_same(known, &table)) =>
            {
                continue;
            }
            Item::Value(Value::Array(list)) => list.push(table.into_inline_table()),
            _ => bail!("its `route` is not a list of tables"),
        }
        added.push(route);
    }
    // toml_edit writes bare line feeds.
    let written = document.to_string();
    let written =
        if text.contains("\r\n") { written.replace("\r\n", "\n").replace('\n', "\r\n") } else { written };
    Ok(([&config[..config.len() - text.len()], &written].concat(), added))
}

fn inline_tables(list: &Array) -> impl Iterator<Item = &toml_edit::InlineTable> {
    list.iter().filter_map(Value::as_inline_table)
}

/// Whether both are for the same requests. The operator may since have changed the element of one.
fn takes_the_same(known: &dyn TableLike, new: &Table) -> bool {
    let plain = |item: Option<&Item>| {
        let value = item?.clone().into_value().ok()?;
        format!("value = {}", value.decorated("", "")).parse::<toml::Table>().ok()
    };
    let keys = ["method", "path", "fields", "headers", "graphql", "json"];
    keys.iter().all(|key| plain(known.get(key)) == plain(new.get(key)))
}
