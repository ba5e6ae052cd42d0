//! `#pragma pack`, which the preprocessor hands on as `__pragma(pack(…))`.

use crate::preprocess::{Token, integer};

/// Each place in a file where the packing changes, with the new limit on alignment.
pub(super) struct Packing(Vec<(u32, Option<u32>)>);

impl Packing {
    pub fn of(tokens: &[Token]) -> Self {
        let (mut changes, mut saved, mut limit) = (Vec::new(), Vec::new(), None);
        let opener = ustr::ustr("__pragma");
        for at in (0..tokens.len()).filter(|&at| tokens[at].text == opener) {
            let [_, _, word, _, rest @ ..] = &tokens[at..] else { continue };
            if !word.is("pack") {
                continue;
            }
            let operands: Vec<&Token> = rest.iter().take_while(|token| !token.is(")")).collect();
            match operands.first().map(|first| first.text.as_str()) {
                Some("push") => saved.push(limit),
                Some("pop") => limit = saved.pop().flatten(),
                Some(_) => {}
                None => limit = None,
            }
            if let Some((bytes, _)) = operands.last().and_then(|last| integer(&last.text)) {
                limit = u32::try_from(bytes).ok().filter(|bytes| bytes.is_power_of_two());
            }
            changes.push((word.start, limit));
        }
        Self(changes)
    }

    /// The limit for a record that starts at this byte of the file.
    pub fn at(&self, start: u32) -> Option<u32> {
        self.0[..self.0.partition_point(|change| change.0 <= start)].last()?.1
    }
}
