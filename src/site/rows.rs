//! The rows of lists of links. Many pages list the same functions and files, so each row is rendered once.

use std::cell::Cell;
use std::sync::RwLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tera::{Context, Error, Tera, TeraResult, Value};
use ustr::Ustr;

use super::address::Way;

/// In bytes.
const USUAL_ROW: usize = 200;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    component: Ustr,
    /// Where the item's fields lie in memory.
    item: usize,
}

struct Row {
    /// Looking it up among the item's fields would take longer than all else.
    url: String,
    /// For each way from a page to that.
    html: SmallVec<[(Way, String); 2]>,
    /// It is kept so that no other item comes to lie where it does.
    _item: Value,
}

#[derive(Default)]
pub struct Rows(RwLock<FxHashMap<Key, Row>>);

impl Row {
    fn on(&self, page: &str) -> Option<&str> {
        let way = Way::between(page, &self.url);
        self.html.iter().find(|(own, _)| *own == way).map(|(_, html)| html.as_str())
    }
}

impl Rows {
    /// Renders a component for each `item`, with the `href` that leads from a page to the item's `url`.
    pub fn render(&self, tera: &Tera, component: &str, items: &[Value], page: &str) -> TeraResult<String> {
        // Each row is a rendering of its own, so tera's limit on recursion would not stop one that lists itself.
        thread_local!(static IS_IN_ROW: Cell<bool> = const { Cell::new(false) });
        if IS_IN_ROW.replace(true) {
            return Err(Error::message("a component of `rows` cannot use `rows` itself"));
        }
        let html = self.joined(tera, component.into(), items, page);
        IS_IN_ROW.set(false);
        html
    }

    fn joined(&self, tera: &Tera, component: Ustr, items: &[Value], page: &str) -> TeraResult<String> {
        let (mut known, mut html) = (self.0.read().ok(), String::with_capacity(USUAL_ROW * items.len()));
        for item in items {
            let fields = item.as_map().ok_or_else(|| Error::message("`rows` takes a list of links"))?;
            let key = Key { component, item: std::ptr::from_ref(fields).addr() };
            if let Some(row) = known.as_ref().and_then(|known| known.get(&key)?.on(page)) {
                html += row;
                continue;
            }
            // Others would wait for the lock while the row is rendered.
            drop(known);
            let url = fields.get(&"url".into()).and_then(Value::as_str).unwrap_or("");
            let (mut context, way) = (Context::new(), Way::between(page, url));
            context.insert_value("item", item.clone());
            context.insert_value("href", way.to(url).into());
            let row = tera.render_component(&component, &context, None, true)?;
            html += &row;
            if let Ok(mut all) = self.0.write() {
                let new = || Row { url: url.into(), html: SmallVec::new(), _item: item.clone() };
                all.entry(key).or_insert_with(new).html.push((way, row));
            }
            known = self.0.read().ok();
        }
        Ok(html)
    }
}
