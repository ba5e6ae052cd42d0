//! The templates and static files: the built-in ones, with the project's own over them.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, Weak};

use include_dir::{Dir, include_dir};
use tera::Tera;

use super::fields::Fields;
use super::rows::Rows;
use crate::config::{Config, Failure};
use crate::diagram::escape_into;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes/default");

/// The built-in templates stand under this name. A template or component that the project lacks is taken from there.
const DEFAULT: &str = "default/";
const ASSETS: &str = "static/";
/// So many letters fit a heading on a phone.
const LONGEST_UNBROKEN: usize = 22;
/// Most pages have fewer bytes than this.
const USUAL_PAGE: usize = 32 << 10;

pub struct Theme {
    tera: Arc<Tera>,
    /// By address.
    pub assets: BTreeMap<String, Vec<u8>>,
}

fn broken(error: &tera::Error) -> Failure {
    let text = error.to_string();
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.contains('|'));
    let message =
        lines.map(|line| line.trim_start_matches("error: ").replace("-->", "at")).collect::<Vec<_>>().join(" ");
    Failure::new(
        format!("a template is broken: {message}"),
        "the book's chapter on themes lists each template's variables",
    )
}

/// A name as HTML. A long one may wrap between its words, at no more places than keep each piece short enough.
fn breakable(name: &str) -> String {
    if name.len() <= LONGEST_UNBROKEN {
        return crate::diagram::escape(name);
    }
    let (mut html, mut start) = (String::with_capacity(2 * name.len()), 0);
    let starts_word = |(before, next): (char, char)| {
        let follows_mark = matches!(before, '_' | '/' | ':' | '.') && next.is_alphabetic();
        follows_mark || next.is_uppercase() && before.is_lowercase()
    };
    let pairs = name.chars().zip(name.char_indices().skip(1));
    let words = pairs.filter(|&(before, (_, next))| starts_word((before, next))).map(|(_, (at, _))| at);
    let mut latest = 0;
    for end in words.chain([name.len()]) {
        if end - start > LONGEST_UNBROKEN && latest > start {
            escape_into(&mut html, &name[start..latest]);
            html += "<wbr>";
            start = latest;
        }
        latest = end;
    }
    escape_into(&mut html, &name[start..]);
    html
}

/// A script in which each line `// include FILE` that names one of the theme's other files has become that file.
fn with_parts(script: &[u8], files: &BTreeMap<String, Vec<u8>>) -> Vec<u8> {
    let part = |line: &[u8]| {
        let name = str::from_utf8(line).ok()?.trim().strip_prefix("// include ")?;
        files.get(name).or_else(|| files.get(&format!("{DEFAULT}{name}")))
    };
    let lines = script.split_inclusive(|&byte| byte == b'\n');
    lines.flat_map(|line| part(line).map_or([line, b""], |part| [part, b"\n"])).collect::<Vec<&[u8]>>().concat()
}

impl Theme {
    pub fn load(config: &Config) -> Result<Self, Failure> {
        let built_in = BUILT_IN.files().chain(BUILT_IN.dirs().flat_map(Dir::files)).map(|file| {
            let name = file.path().to_string_lossy().replace('\\', "/");
            (if name.starts_with(ASSETS) { name } else { format!("{DEFAULT}{name}") }, file.contents().to_vec())
        });
        let custom = config.theme.as_deref().map(crate::source::read_theme).transpose()?.unwrap_or_default();
        let (mut assets, templates): (BTreeMap<_, _>, BTreeMap<_, _>) =
            built_in.chain(custom).partition(|file| file.0.starts_with(ASSETS));
        for (_, script) in assets.iter_mut().filter(|file| file.0.ends_with(".js")) {
            *script = with_parts(script, &templates);
        }
        let mut tera = Tera::new();
        tera.set_fallback_prefixes([DEFAULT]).map_err(|error| broken(&error))?;
        tera.register_filter("from", |url: &tera::Value, arguments: tera::Kwargs, _: &tera::State| {
            tera::TeraResult::Ok(super::address::way(arguments.must_get("page")?, url.as_str().unwrap_or("")))
        });
        tera.register_filter("breakable", |name: &tera::Value, _: tera::Kwargs, _: &tera::State| {
            tera::Value::safe_string(&breakable(name.as_str().unwrap_or("")))
        });
        // tera's own makes a copy, and listings and figures are most of a page.
        tera.register_filter("safe", |html: &tera::Value, _: tera::Kwargs, _: &tera::State| {
            if html.is_string() { html.clone().mark_safe() } else { tera::Value::safe_string(&html.to_string()) }
        });
        let (finished, rows) = (Arc::new(OnceLock::<Weak<Tera>>::new()), Rows::default());
        let engine = finished.clone();
        tera.register_filter("rows", move |items: &tera::Value, arguments: tera::Kwargs, _: &tera::State| {
            let tera =
                engine.get().and_then(Weak::upgrade).ok_or_else(|| tera::Error::message("no theme is loaded"))?;
            let (component, page) = (arguments.must_get("component")?, arguments.must_get("page")?);
            let html = rows.render(&tera, component, items.as_array().unwrap_or_default(), page)?;
            tera::TeraResult::Ok(tera::Value::safe_string(&html))
        });
        let templates = templates
            .iter()
            .filter(|file| file.0.ends_with(".html"))
            .map(|(name, bytes)| (name.as_str(), String::from_utf8_lossy(bytes)));
        tera.add_raw_templates(templates).map_err(|error| broken(&error))?;
        let tera = Arc::new(tera);
        finished.get_or_init(|| Arc::downgrade(&tera));
        Ok(Self { tera, assets })
    }

    pub fn render(&self, template: &str, page: Fields) -> Result<Vec<u8>, Failure> {
        let (mut context, mut html) = (tera::Context::new(), Vec::with_capacity(USUAL_PAGE));
        page.0.into_iter().for_each(|(name, value)| context.insert_value(name, value));
        self.tera.render_to(template, &context, &mut html).map_err(|error| broken(&error))?;
        Ok(html)
    }
}

#[cfg(test)]
mod tests {
    use super::breakable;

    #[test]
    fn a_name_may_wrap_only_where_a_piece_would_be_too_long() {
        assert_eq!(breakable("short_name<T>"), "short_name&lt;T&gt;");
        assert_eq!(
            breakable("fused_residual_forward_kernel_with_bias"),
            "fused_residual_<wbr>forward_kernel_with_<wbr>bias"
        );
        assert_eq!(breakable("größenordnungsabschätzung_MitRest"), "größenordnungsabschätzung_<wbr>MitRest");
    }
}
