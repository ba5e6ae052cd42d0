//! The rows of lists of links. Many pages list the same functions and files, so each row is rendered once.

use std::sync::{RwLock, RwLockReadGuard};

use rustc_hash::FxHashMap;
use tera::{Context, Error, Tera, TeraResult, Value};
use ustr::Ustr;

use super::address::Way;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    component: Ustr,
    /// Where the item's fields lie in memory.
    item: usize,
    way: Way,
}

struct Row {
    html: String,
    /// It is kept so that no other item comes to lie where it does.
    _item: Value,
}

#[derive(Default)]
pub struct Rows(RwLock<FxHashMap<Key, Row>>);

impl Rows {
    /// Renders a component for each `item`, with the `href` that leads from a page to the item's `url`.
    pub fn render(&self, tera: &Tera, component: &str, items: &[Value], page: &str) -> TeraResult<String> {
        let (name, mut html, mut new) = (Ustr::from(component), String::new(), Vec::new());
        let known: Option<RwLockReadGuard<_>> = self.0.read().ok();
        for item in items {
            let fields = item.as_map().ok_or_else(|| Error::message("`rows` takes a list of links"))?;
            let url = fields.get(&"url".into()).and_then(Value::as_str).unwrap_or("");
            let key = Key { component: name, item: std::ptr::from_ref(fields).addr(), way: Way::between(page, url) };
            if let Some(row) = known.as_ref().and_then(|known| known.get(&key)) {
                html += &row.html;
            } else {
                new.push((html.len(), key, item, url));
            }
        }
        // A component may list rows itself, so none is rendered under the lock.
        drop(known);
        let (mut whole, mut copied, mut rows) = (String::new(), 0, Vec::with_capacity(new.len()));
        for (position, key, item, url) in new {
            let mut context = Context::new();
            context.insert_value("item", item.clone());
            context.insert_value("href", key.way.to(url).into());
            let row = tera.render_component(component, &context, None, true)?;
            whole.extend([&html[std::mem::replace(&mut copied, position)..position], &row]);
            rows.push((key, Row { html: row, _item: item.clone() }));
        }
        if rows.is_empty() {
            return Ok(html);
        }
        self.0.write().into_iter().for_each(|mut known| known.extend(rows.drain(..)));
        Ok(whole + &html[copied..])
    }
}
