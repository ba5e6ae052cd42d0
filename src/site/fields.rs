//! What a template is given. These are tera's own values, so that a page copies none of them.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

pub use tera::Value;

#[derive(Clone, Default)]
pub struct Fields(pub BTreeMap<&'static str, Value>);

/// Written as an object is in JSON.
macro_rules! fields {
    ({ $($name:literal: $value:expr),* $(,)? }) => {{
        let mut all = $crate::site::fields::Fields::default();
        $(all.0.insert($name, $value.into());)*
        all
    }};
}
pub(super) use fields;

pub fn list(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    thread_local!(static EMPTY: Value = Vec::<Value>::new().into());
    let items: Vec<Value> = items.into_iter().map(Into::into).collect();
    if items.is_empty() { EMPTY.with(Value::clone) } else { items.into() }
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Self {
        fields.0.into()
    }
}

impl Index<&'static str> for Fields {
    type Output = Value;

    fn index(&self, name: &'static str) -> &Value {
        &self.0[name]
    }
}

impl IndexMut<&'static str> for Fields {
    fn index_mut(&mut self, name: &'static str) -> &mut Value {
        self.0.entry(name).or_insert_with(Value::none)
    }
}
