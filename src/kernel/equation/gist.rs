//! What mathematics calls an expression, told by its form alone.

use super::expression::{Expressions, Id, Node};
use crate::kernel::Fold;
use crate::syntax::BinaryOp;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gist {
    /// `exp(x)/Σ exp(x)`
    Softmax,
    /// `x/sqrt(Σ x²)`
    RmsNorm,
    /// `(x - Σ x)/sqrt(Σ …²)`
    LayerNorm,
    /// `a*cos(t) ± b*sin(t)`
    Rotation,
    /// `Σ a*b`
    Dot,
    /// `Σ (a - b)²`
    SquaredDistance,
    /// `(Σ x)/n`
    Mean,
    /// Of loads as they are.
    Plain(Fold),
    /// `argmax x`
    PlaceOf(Fold),
    /// `scale*((q >> n) & mask)`
    Unpacking,
}

impl Expressions {
    /// What is multiplied and what is divided by.
    fn factors(&self, id: Id, is_over: bool, found: &mut Vec<(Id, bool)>) {
        match self.get(id) {
            Node::Pair(Fold::Product, a, b) => [a, b].into_iter().for_each(|own| self.factors(own, is_over, found)),
            Node::Binary(BinaryOp::Div, a, b) => {
                self.factors(a, is_over, found);
                self.factors(b, !is_over, found);
            }
            _ => found.push((id, is_over)),
        }
    }

    fn argument(&self, id: Id, names: &[&str]) -> Option<Id> {
        if let Node::Call(name, [first, ..]) = self.get(id) {
            first.filter(|_| names.contains(&name.as_str()))
        } else {
            None
        }
    }

    fn is_load(&self, id: Id) -> bool {
        matches!(self.get(id), Node::Load(..))
    }

    fn has_sum(&self, id: Id, of: impl Fn(Id) -> bool) -> bool {
        self.within(id).into_iter().any(|part| matches!(self.get(part), Node::Many(Fold::Sum, each) if of(each)))
    }

    /// What it is the square of.
    fn root(&self, id: Id) -> Option<Id> {
        match self.get(id) {
            Node::Pair(Fold::Product, a, b) => (self.form(a) == self.form(b)).then_some(a),
            _ => None,
        }
    }

    fn is_rotation(&self, a: Id, b: Id) -> bool {
        let angle = |id: Id, name: &str| {
            let mut factors = Vec::new();
            self.factors(id, true, &mut factors);
            factors.iter().find_map(|own| self.argument(own.0, &[name]))
        };
        [["cos", "sin"], ["sin", "cos"]]
            .iter()
            .any(|[first, second]| angle(a, first).is_some_and(|own| Some(own) == angle(b, second)))
    }

    pub fn gist(&self, id: Id) -> Option<Gist> {
        self.form_of(id).or_else(|| self.is_unpacking(id).then_some(Gist::Unpacking))
    }

    /// Whether some bits of one load are multiplied by another load, and nothing is summed over.
    fn is_unpacking(&self, id: Id) -> bool {
        let has = |id: Id, test: &dyn Fn(Node) -> bool| self.within(id).into_iter().any(|part| test(self.get(part)));
        let takes_bits = |node| matches!(node, Node::Binary(BinaryOp::BitAnd | BinaryOp::Shr, a, _) if self.is_load(a));
        let scales = |node| matches!(node, Node::Pair(Fold::Product, a, b) if self.has_load(a) && self.has_load(b) && (has(a, &takes_bits) || has(b, &takes_bits)));
        has(id, &scales) && !has(id, &|node| matches!(node, Node::Many(..)))
    }

    fn form_of(&self, id: Id) -> Option<Gist> {
        let mut factors = Vec::new();
        self.factors(id, true, &mut factors);
        let is_divided = factors.iter().any(|own| !own.1);
        factors.retain(|own| self.has_load(own.0));
        let [over, under] = [true, false].map(|side| factors.iter().filter(move |own| own.1 == side).map(|own| own.0));
        let is_exp = |id: Id| self.argument(id, &["exp", "exp2"]).is_some();
        let is_sum_of_exp = |id: Id| matches!(self.get(id), Node::Many(Fold::Sum, each) if is_exp(each));
        let roots = over.clone().filter_map(|id| self.argument(id, &["rsqrt"]));
        let mut roots = roots.chain(under.clone().filter_map(|id| self.argument(id, &["sqrt"])));
        let is_scaled = roots.any(|id| self.has_sum(id, |each| self.root(each).is_some()));
        let is_centred = |id: Id| matches!(self.get(id), Node::Binary(BinaryOp::Sub, x, mean) if self.is_load(x) && self.form_of(mean) == Some(Gist::Mean));
        Some(match factors[..] {
            [_, _] if over.clone().any(is_exp) && under.clone().any(is_sum_of_exp) => Gist::Softmax,
            _ if is_scaled && over.clone().any(is_centred) => Gist::LayerNorm,
            _ if is_scaled && over.clone().any(|id| self.is_load(id)) => Gist::RmsNorm,
            [(only, true)] => match self.get(only) {
                Node::PlaceOf(fold, _) => Gist::PlaceOf(fold),
                Node::Many(Fold::Sum, each) if self.is_load(each) && is_divided => Gist::Mean,
                Node::Many(fold, each) if self.is_load(each) => Gist::Plain(fold),
                Node::Many(Fold::Sum, each) => match (self.root(each).map(|root| self.get(root)), self.get(each)) {
                    (Some(Node::Binary(BinaryOp::Sub, a, b)), _) if self.is_load(a) && self.is_load(b) => {
                        Gist::SquaredDistance
                    }
                    (None, Node::Pair(Fold::Product, a, b)) if self.is_load(a) && self.is_load(b) => Gist::Dot,
                    _ => return None,
                },
                Node::Pair(Fold::Sum, a, b) | Node::Binary(BinaryOp::Sub, a, b) if self.is_rotation(a, b) => {
                    Gist::Rotation
                }
                // With a bias.
                Node::Pair(Fold::Sum, a, b) => {
                    let [bias, rest] = if self.size(a) < self.size(b) { [a, b] } else { [b, a] };
                    let is_biased = |gist: &Gist| matches!(gist, Gist::LayerNorm | Gist::RmsNorm | Gist::Dot);
                    self.form_of(rest).filter(|gist| is_biased(gist) && (self.is_load(bias) || !self.has_load(bias)))?
                }
                _ => return None,
            },
            _ => return None,
        })
    }
}
