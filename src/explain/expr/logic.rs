//! Conditions, and choices between values. True is 1 and false is 0.

use smallvec::smallvec;

use super::{Combine, Exprs, Id, Kind, Node, Op, Operands};
use crate::shape::symbolic::gcd;

impl Exprs {
    pub fn is_truth(&self, id: Id) -> bool {
        self.kind(id) == Kind::Bool || id == Self::ZERO || id == Self::ONE
    }

    /// Whether a number is not 0.
    pub fn truth(&mut self, id: Id) -> Id {
        if self.is_truth(id) {
            return id;
        }
        let zero = self.real(0.0);
        let is_zero = if self.is_real(id) { self.apply(Op::Equal, &[id, zero]) } else { self.is_zero(id) };
        self.not(is_zero)
    }

    pub fn less(&mut self, a: Id, b: Id) -> Id {
        self.memoised((Op::Less, a, b), |this| {
            let lead = this.linear(&[(1, b), (-1, a)], -1);
            this.not_negative(lead)
        })
    }

    pub fn not_negative(&mut self, sum: Id) -> Id {
        self.memoised((Op::NotNegative, sum, sum), |this| this.simplest_not_negative(sum))
    }

    fn simplest_not_negative(&mut self, sum: Id) -> Id {
        if self.is_natural(sum) {
            return Self::ONE;
        }
        let opposite = self.linear(&[(-1, sum)], -1);
        if self.is_natural(opposite) {
            return Self::ZERO;
        }
        let terms = self.terms(sum);
        let unit =
            terms.iter().filter(|term| !term.1.is_empty()).fold(0, |all, term| gcd(all, term.0.saturating_abs()));
        if unit > 1 {
            let smaller =
                self.polynomial(terms.into_iter().map(|(factor, atoms)| (factor.div_euclid(unit), atoms)).collect());
            return self.not_negative(smaller);
        }
        // A bound on a variable's quotient is one on the variable.
        let mut varying = terms.iter().filter(|term| {
            term.1.iter().any(|&atom| !self.is_fixed(atom) && self.applied(atom, Op::Quotient).is_some())
        });
        if let (Some((factor, atoms)), None) = (varying.next(), varying.next())
            && let (&[atom], Some(&[whole, by])) = (&atoms[..], self.applied(atoms[0], Op::Quotient))
            && matches!(self.node(whole), Node::Var(_))
            && (factor.unsigned_abs() == 1
                || terms.iter().filter(|term| term.1.iter().any(|&atom| !self.is_fixed(atom))).count() == 1)
        {
            let (own, size) = (self.scaled(atom, *factor), self.int(factor.saturating_abs()));
            let rest = self.sub(sum, own);
            let room = self.quotient(rest, size);
            if self.mentions_any(rest, self.vars_in(whole)) {
                return self.intern(Node::Apply(Op::NotNegative, smallvec![sum]));
            }
            let room = self.shifted(room, i64::from(*factor < 0));
            let end = self.mul(room, by);
            return if *factor < 0 {
                self.less(whole, end)
            } else {
                let lead = self.add(whole, end);
                self.not_negative(lead)
            };
        }
        self.intern(Node::Apply(Op::NotNegative, smallvec![sum]))
    }

    pub fn is_zero(&mut self, sum: Id) -> Id {
        self.memoised((Op::IsZero, sum, sum), |this| this.simplest_is_zero(sum))
    }

    fn simplest_is_zero(&mut self, sum: Id) -> Id {
        if self.is_truth(sum) {
            return self.not(sum);
        }
        let terms = self.terms(sum);
        let unit = terms.iter().fold(0, |all, term| gcd(all, term.0.saturating_abs()));
        let sum = if unit > 1 {
            self.polynomial(terms.into_iter().map(|(factor, atoms)| (factor / unit, atoms)).collect())
        } else {
            sum
        };
        if sum == Self::ONE {
            return Self::ZERO;
        }
        let negated = self.scaled(sum, -1);
        for own in [sum, negated] {
            let less = self.shifted(own, -1);
            if self.is_natural(less) {
                return Self::ZERO;
            }
        }
        if let Some(&[test, yes, no]) = self.applied(sum, Op::Select)
            && self.constant(yes).and(self.constant(no)).is_some()
        {
            let [yes, no] = [yes, no].map(|side| self.is_zero(side));
            return self.select(test, yes, no);
        }
        let is_upright = self.terms(sum).last().is_some_and(|term| term.0 > 0);
        self.intern(Node::Apply(Op::IsZero, smallvec![if is_upright { sum } else { negated }]))
    }

    pub fn not(&mut self, test: Id) -> Id {
        self.memoised((Op::Not, test, test), |this| this.simplest_not(test))
    }

    fn simplest_not(&mut self, test: Id) -> Id {
        match &*self.get(test) {
            _ if test <= Self::ONE => Self::ONE - test,
            Node::Apply(Op::Not, inner) => inner[0],
            Node::Apply(Op::NotNegative, sum) => self.less(sum[0], Self::ZERO),
            Node::Apply(op @ (Op::And | Op::Or), parts) => {
                let opposites: Vec<Id> = parts.iter().map(|&part| self.not(part)).collect();
                if *op == Op::And { self.any(&opposites) } else { self.all(&opposites) }
            }
            _ => self.intern(Node::Apply(Op::Not, smallvec![test])),
        }
    }

    pub fn conjuncts(&self, test: Id) -> Vec<Id> {
        match self.applied(test, Op::And) {
            Some(parts) => parts.to_vec(),
            None => Vec::from_iter((test != Self::ONE).then_some(test)),
        }
    }

    pub fn all(&mut self, tests: &[Id]) -> Id {
        self.joined(Op::And, Self::ONE, tests)
    }
    pub fn any(&mut self, tests: &[Id]) -> Id {
        self.joined(Op::Or, Self::ZERO, tests)
    }

    /// The tests that `&&` or `||` joins; or else the test itself.
    fn joined_by(&self, op: Op, test: Id) -> Operands {
        Operands::from_slice(self.applied(test, op).unwrap_or(&[test]))
    }

    fn joined(&mut self, op: Op, neutral: Id, tests: &[Id]) -> Id {
        match *tests {
            [] => return neutral,
            [only] if !matches!(self.node(only), Node::Apply(Op::And | Op::Or, _)) => return only,
            _ => {}
        }
        let (mut parts, dual): (Operands, _) = (Operands::new(), if op == Op::And { Op::Or } else { Op::And });
        let (mut opposites, mut implied) = (Operands::new(), Operands::new());
        for &test in tests {
            for mut part in self.joined_by(op, test) {
                // `a && (!a || b)` is `a && b`.
                if let Some(inner) =
                    self.applied(part, dual).filter(|inner| inner.iter().any(|own| opposites.contains(own)))
                {
                    let rest: Vec<Id> = inner.iter().copied().filter(|own| !opposites.contains(own)).collect();
                    part = self.apply(dual, &rest);
                }
                if part == Self::ONE - neutral || opposites.contains(&part) {
                    return Self::ONE - neutral;
                }
                for part in self.joined_by(op, part) {
                    if part != neutral && !parts.contains(&part) {
                        parts.push(part);
                        opposites.push(self.not(part));
                        // `a < b` also rules out `b <= a`.
                        if let Some(&[a, b]) = self.applied(part, Op::Less).filter(|_| op == Op::And) {
                            let reversed = self.apply(Op::AtMost, &[b, a]);
                            implied.push(self.not(reversed));
                        }
                    }
                }
            }
        }
        parts.retain(|part| !implied.contains(part));
        match parts[..] {
            [] => neutral,
            [only] => only,
            _ => self.intern(Node::Apply(op, parts)),
        }
    }

    /// Whether some facts show that a test holds.
    pub fn follows(&mut self, test: Id, facts: &[Id]) -> bool {
        let sum_of = |exprs: &Self, test: Id| exprs.applied(test, Op::NotNegative).map(|sum| sum[0]);
        self.conjuncts(test).into_iter().all(|part| {
            facts.contains(&part)
                || facts.iter().any(|&fact| {
                    sum_of(self, part).zip(sum_of(self, fact)).is_some_and(|(own, known)| {
                        let lead = self.sub(own, known);
                        self.is_natural(lead)
                    })
                })
        })
    }

    pub fn select(&mut self, test: Id, yes: Id, no: Id) -> Id {
        if test == Self::ZERO || yes == Self::UNDEFINED {
            return no;
        } else if test == Self::ONE || yes == no || no == Self::UNDEFINED {
            return yes;
        }
        if self.is_real(yes) != self.is_real(no) {
            let [yes, no] = [yes, no].map(|side| self.apply(Op::ToReal, &[side]));
            return self.select(test, yes, no);
        }
        if self.is_truth(yes) && self.is_truth(no) {
            let opposite = self.not(test);
            return match (yes, no) {
                (_, Self::ZERO) => self.all(&[test, yes]),
                (Self::ONE, _) => self.any(&[test, no]),
                (_, Self::ONE) => self.any(&[opposite, yes]),
                _ => {
                    let ways = [self.all(&[test, yes]), self.all(&[opposite, no])];
                    self.any(&ways)
                }
            };
        }
        match (&*self.get(test), &*self.get(yes), &*self.get(no)) {
            (Node::Apply(Op::Not, inner), ..) => return self.select(inner[0], no, yes),
            (_, Node::Apply(Op::Select, inner), _) if inner[0] == test => return self.select(test, inner[1], no),
            (_, _, Node::Apply(Op::Select, inner)) if inner[0] == test => return self.select(test, yes, inner[2]),
            (_, Node::Apply(Op::Select, inner), _) if inner[2] == no => {
                let both = self.all(&[test, inner[0]]);
                return self.select(both, inner[1], no);
            }
            (Node::Apply(Op::Less | Op::AtMost, sides), ..) if sides[..] == [no, yes] => {
                return self.combine(Combine::Max, no, yes);
            }
            (Node::Apply(Op::Less | Op::AtMost, sides), ..) if sides[..] == [yes, no] => {
                return self.combine(Combine::Min, no, yes);
            }
            (Node::Apply(Op::NotNegative, sum), ..) if !self.is_real(yes) => {
                for (combine, large, small) in [(Combine::Max, yes, no), (Combine::Min, no, yes)] {
                    let lead = self.sub(large, small);
                    let gap = self.sub(lead, sum[0]);
                    if gap <= Self::ONE {
                        return self.combine(combine, no, yes);
                    }
                }
            }
            _ => {}
        }
        self.intern(Node::Apply(Op::Select, smallvec![test, yes, no]))
    }
}
