//! The named kinds of diagnostics, and how much each matters.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Lint {
    FileNotParsed,
    LimitReached,
    InternalError,
    StaleBlock,
    BrokenLink,
    UnknownParameter,
    KernelNotUnderstood,
    UndocumentedKernel,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Allow,
    Warn,
    Deny,
}

impl Lint {
    pub fn name(self) -> &'static str {
        match self {
            Self::FileNotParsed => "file-not-parsed",
            Self::LimitReached => "limit-reached",
            Self::InternalError => "internal-error",
            Self::StaleBlock => "stale-block",
            Self::BrokenLink => "broken-link",
            Self::UnknownParameter => "unknown-parameter",
            Self::KernelNotUnderstood => "kernel-not-understood",
            Self::UndocumentedKernel => "undocumented-kernel",
        }
    }

    pub fn default_level(self) -> Level {
        match self {
            Self::StaleBlock => Level::Deny,
            _ => Level::Warn,
        }
    }
}
