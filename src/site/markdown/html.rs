//! The HTML that an author writes in Markdown. It is read into tags, and only harmless ones are written anew.

use std::cell::RefCell;

use html5ever::tokenizer::{BufferQueue, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer};

const PAIRED: &str = "a abbr b blockquote caption center cite code dd del details div dl dt em figcaption figure h1 h2 h3 h4 h5 h6 i ins kbd li mark ol p pre s samp small span strike strong sub summary sup table tbody td tfoot th thead tr tt u ul var";
const VOID: [&str; 3] = ["br", "hr", "img"];
/// These are left out, but what stands in them is kept.
const UNWRAPPED: [&str; 3] = ["font", "picture", "source"];
/// These are left out with all that stands in them.
const DROPPED: [&str; 2] = ["script", "style"];
/// The attributes that are kept as they are. Addresses and ids are the renderer's business.
pub const ATTRIBUTES: [&str; 9] = ["align", "alt", "colspan", "height", "open", "rowspan", "start", "title", "width"];

pub enum Piece {
    Text(String),
    Open(Element),
    Close(String),
}

pub struct Element {
    pub name: String,
    attributes: Vec<(String, String)>,
}

impl Element {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|attribute| attribute.0 == name).map(|attribute| attribute.1.as_str())
    }

    /// The name by which a link may lead here.
    pub fn anchor(&self) -> Option<&str> {
        self.attribute("id").or_else(|| self.attribute("name"))
    }

    pub fn is_void(&self) -> bool {
        VOID.contains(&self.name.as_str())
    }
}

fn is_kept(name: &str) -> bool {
    VOID.contains(&name) || PAIRED.split(' ').any(|tag| tag == name)
}

/// Whether an author means this as HTML. Anything else in angle brackets, as in `vector<float>`, is text.
pub fn is_html(text: &str) -> bool {
    let mut words = text.trim_start().trim_start_matches(['<', '/']).split(|c: char| !c.is_alphanumeric() && c != '_');
    text.trim_start().starts_with("<!--") || words.next().is_some_and(|name| is_kept(name) || UNWRAPPED.contains(&name))
}

/// The text and the harmless tags of some HTML.
pub fn pieces(html: &str) -> Vec<Piece> {
    let (tokenizer, input) = (Tokenizer::new(Tokens::default(), Default::default()), BufferQueue::default());
    input.push_back(html.into());
    _ = tokenizer.feed(&input);
    tokenizer.end();
    let (mut pieces, mut is_dropped) = (Vec::new(), false);
    for token in tokenizer.sink.0.take() {
        match token {
            Token::TagToken(tag) if DROPPED.contains(&&*tag.name) => is_dropped = tag.kind == TagKind::StartTag,
            _ if is_dropped => {}
            Token::CharacterTokens(text) => pieces.push(Piece::Text(text.to_string())),
            Token::TagToken(tag) if !is_kept(&tag.name) => {}
            Token::TagToken(tag) if tag.kind == TagKind::EndTag => pieces.push(Piece::Close(tag.name.to_string())),
            Token::TagToken(tag) => {
                let attributes = tag.attrs.iter().map(|pair| (pair.name.local.to_string(), pair.value.to_string()));
                pieces.push(Piece::Open(Element { name: tag.name.to_string(), attributes: attributes.collect() }));
            }
            _ => {}
        }
    }
    pieces
}

#[derive(Default)]
struct Tokens(RefCell<Vec<Token>>);

impl TokenSink for Tokens {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        self.0.borrow_mut().push(token);
        TokenSinkResult::Continue
    }
}
