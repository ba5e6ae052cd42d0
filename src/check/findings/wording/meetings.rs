//! The findings about where threads meet: barriers, masks and shuffles.

use super::{Wording, Words, capitalised};
use crate::check::findings::witness::Picture;
use crate::config::Lint;
use crate::english::counted;
use crate::hazards::Actor;
use crate::machine::{Mask, StepKind, WARP};
use crate::source::Span;

impl Wording<'_> {
    /// The places of those steps that have one, each with its label.
    fn places_at<const N: usize>(&self, steps: [(u32, String); N]) -> Vec<(Span, String)> {
        let place = |(step, label): (u32, String)| match &self.trace.steps[step as usize].kind {
            StepKind::Access(access) => Some((self.trace.sites[access.site].span, label)),
            StepKind::Barrier(span) | StepKind::Exchange { span, .. } | StepKind::Order(span, _) => {
                Some((*span, label))
            }
            StepKind::Collective { .. } => None,
        };
        steps.into_iter().filter_map(place).collect()
    }

    pub(super) fn missed(&self, step: u32, absent: Mask, next: u32) -> Words {
        let present = *self.trace.threads(&self.trace.steps[step as usize]);
        let thread = absent.iter().next().unwrap_or(0);
        let who = self.who(Actor { step, thread }, true);
        let is_barrier = matches!(self.trace.steps[step as usize].kind, StepKind::Barrier(_));
        let (first, count) =
            if is_barrier { (0, self.trace.block.count() as usize) } else { (thread - thread % WARP, WARP) };
        let shown = Mask::first(first + count) - Mask::first(first);
        let come = counted((present & shown).count(), if is_barrier { "thread" } else { "lane" });
        let places = self.places_at([(step, format!("reached by {come}")), (next, format!("{who} goes on to this"))]);
        let (lint, title, message, hint) = match is_barrier {
            true => (
                Lint::DivergentBarrier,
                "a barrier that not all threads reach".into(),
                format!(
                    "Of the block's {count} threads, {} reach this barrier. {} passes it by and has not returned.",
                    present.count(),
                    capitalised(&who)
                ),
                "move the barrier out of the branch, or make the condition the same for the whole block",
            ),
            false => (
                Lint::WrongMask,
                "a mask names lanes that do not come".into(),
                format!("The mask names {who}, which passes this call by and waits elsewhere."),
                "make the mask with __ballot_sync before the branch, or let the whole warp take part",
            ),
        };
        let sets = [("wait here".into(), present), ("pass it by".into(), absent)];
        Words { lint, title, message, hint, places, picture: Picture::Threads { first, count, sets } }
    }

    pub(super) fn unnamed(&self, actor: Actor, mask: u32) -> Words {
        let (warp, lane) = (actor.thread / WARP, actor.thread % WARP);
        let places = self.places_at([(actor.step, format!("the mask is {mask:#x}"))]);
        let message = format!(
            "Lane {lane} makes this call, but its mask {mask:#x} names only {}, and not lane {lane}.",
            counted(mask.count_ones(), "lane")
        );
        let (named, present) = (Mask::of_warp(warp, mask), *self.trace.threads(actor.step(self.trace)));
        let sets = [("in the mask".into(), named), ("take part, and are not in it".into(), present - named)];
        Words {
            lint: Lint::WrongMask,
            title: "a mask leaves out lanes that take part".into(),
            message,
            hint: "a mask has one bit for each lane: 0xffffffff is the whole warp",
            places,
            picture: Picture::Threads { first: warp * WARP, count: WARP, sets },
        }
    }

    pub(super) fn no_source(&self, actor: Actor, from: usize) -> Words {
        let (warp, present) = (actor.thread / WARP, *self.trace.threads(actor.step(self.trace)));
        let places = self.places_at([(actor.step, format!("lane {} is not here", from % WARP))]);
        let message = format!(
            "{} takes a value from lane {}, which takes no part in this shuffle. Such a value is undefined, and it reaches the result.",
            capitalised(&self.who(actor, true)),
            from % WARP
        );
        let sets = [("take part".into(), present), ("do not".into(), Mask::of_warp(warp, u32::MAX) - present)];
        Words {
            lint: Lint::WrongMask,
            title: "a shuffle from a lane that is not there".into(),
            message,
            hint: "let the whole warp take part, with a neutral value in the spare lanes",
            places,
            picture: Picture::Threads { first: warp * WARP, count: WARP, sets },
        }
    }
}
