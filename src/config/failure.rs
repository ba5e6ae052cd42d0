//! The reason why a command cannot go on.

use std::fmt;

/// What went wrong, and what to do about it. It prints as one line.
#[derive(Debug, Clone)]
pub struct Failure {
    pub message: String,
    pub hint: String,
    /// The command line itself was wrong, rather than the job.
    pub wrong_call: bool,
}

impl Failure {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into(), wrong_call: false }
    }

    pub fn wrong_call(self) -> Self {
        Self { wrong_call: true, ..self }
    }

    /// Says where the fault lies.
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} (hint: {})", self.message, self.hint)
    }
}

/// The known name that `typed` most likely stands for, if any is close.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1)))
        .map(|(_, name)| name)
}
