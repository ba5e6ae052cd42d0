//! Sums over the free inputs, kept so that changing one input recomputes only what depends on it.

use rustc_hash::FxHashMap;

use crate::shape::symbolic::{Atom, Kind, Operation, Sum};

/// Each has a bit in a word.
pub const MOST_VARIABLES: usize = 64;

pub type NodeId = usize;

pub struct Variable {
    pub atom: Atom,
    pub value: i64,
    pub most: i64,
}

enum Formula {
    Number(i64),
    Variable(usize),
    /// Each monomial's factor, and how many of the node's operands it multiplies.
    Sum(Vec<(i64, usize)>),
    Apply(Operation),
    Unknown,
}

struct Node {
    formula: Formula,
    operands: Vec<NodeId>,
    /// The variables that it depends on; none if its value can never be known.
    variables: u64,
    is_unknown: bool,
    is_polynomial: bool,
}

pub struct Network {
    pub variables: Vec<Variable>,
    /// What the kernel's parameters and the launch's sizes are, in the launcher's inputs.
    definitions: FxHashMap<Atom, Sum>,
    nodes: Vec<Node>,
    of_sum: FxHashMap<Sum, NodeId>,
    of_atom: FxHashMap<Atom, NodeId>,
    /// For each node, whether its value is up to date, and that value.
    values: Vec<(bool, Option<i64>)>,
    /// For each variable, the nodes whose values have been computed from it since it last changed.
    readers: Vec<Vec<NodeId>>,
}

impl Network {
    pub fn new(variables: Vec<Variable>, definitions: FxHashMap<Atom, Sum>) -> Self {
        let readers = variables.iter().map(|_| Vec::new()).collect();
        let (of_sum, of_atom) = Default::default();
        Self { variables, definitions, nodes: Vec::new(), of_sum, of_atom, values: Vec::new(), readers }
    }

    pub fn node(&mut self, sum: &Sum) -> NodeId {
        if let Some(atom) = sum.only_atom() {
            return self.atom(atom);
        } else if let Some(&known) = self.of_sum.get(sum) {
            return known;
        }
        let operands = sum.atoms().map(|atom| self.atom(atom)).collect();
        let node =
            self.add(Formula::Sum(sum.monomials().iter().map(|own| (own.factor, own.atoms.len())).collect()), operands);
        self.of_sum.insert(sum.clone(), node);
        node
    }

    fn atom(&mut self, atom: &Atom) -> NodeId {
        if let Some(&known) = self.of_atom.get(atom) {
            return known;
        }
        let node = match (atom.constant(), atom.kind()) {
            (Some(number), _) => self.add(Formula::Number(number), Vec::new()),
            (_, Kind::Group(sum)) => self.node(sum),
            (_, Kind::Apply(operation, operands))
                if !matches!(operation, Operation::Ratio | Operation::Function(_)) =>
            {
                let operands = operands.iter().map(|operand| self.node(operand)).collect();
                self.add(Formula::Apply(*operation), operands)
            }
            _ => match (self.variables.iter().position(|own| own.atom == *atom), self.definitions.get(atom).cloned()) {
                (Some(variable), _) => self.add(Formula::Variable(variable), Vec::new()),
                (_, Some(definition)) => self.node(&definition),
                _ => self.add(Formula::Unknown, Vec::new()),
            },
        };
        self.of_atom.insert(atom.clone(), node);
        node
    }

    fn add(&mut self, formula: Formula, operands: Vec<NodeId>) -> NodeId {
        let inner = || operands.iter().map(|&operand| &self.nodes[operand]);
        let is_unknown = matches!(formula, Formula::Unknown) || inner().any(|node| node.is_unknown);
        let variables = match formula {
            _ if is_unknown => 0,
            Formula::Variable(variable) => 1 << variable,
            _ => inner().fold(0, |all, node| all | node.variables),
        };
        let is_polynomial =
            variables == 0 || !matches!(formula, Formula::Apply(_)) && inner().all(|node| node.is_polynomial);
        self.nodes.push(Node { formula, operands, variables, is_unknown, is_polynomial });
        self.values.push((false, None));
        self.nodes.len() - 1
    }

    pub fn variables_of(&self, node: NodeId) -> u64 {
        self.nodes[node].variables
    }

    pub fn is_polynomial(&self, node: NodeId) -> bool {
        self.nodes[node].is_polynomial
    }

    /// Returns the old value.
    pub fn set(&mut self, variable: usize, value: i64) -> i64 {
        let old = std::mem::replace(&mut self.variables[variable].value, value);
        if old != value {
            self.readers[variable].drain(..).for_each(|node| self.values[node].0 = false);
        }
        old
    }

    pub fn value_of(&mut self, sum: &Sum) -> Option<i64> {
        let node = self.node(sum);
        self.value(node)
    }

    pub fn value(&mut self, id: NodeId) -> Option<i64> {
        if self.values[id].0 {
            return self.values[id].1;
        }
        for at in 0..self.nodes[id].operands.len() {
            self.value(self.nodes[id].operands[at]);
        }
        let node = &self.nodes[id];
        let mut operands = node.operands.iter().map(|&operand| self.values[operand].1);
        let value = match &node.formula {
            Formula::Number(number) => Some(*number),
            Formula::Variable(variable) => Some(self.variables[*variable].value),
            Formula::Sum(monomials) => monomials.iter().try_fold(0_i64, |sum, &(factor, count)| {
                sum.checked_add(operands.by_ref().take(count).try_fold(factor, |all, own| all.checked_mul(own?))?)
            }),
            Formula::Apply(operation) => {
                let mut known = [0; 3];
                let filled = known.iter_mut().zip(operands).try_for_each(|(slot, own)| own.map(|own| *slot = own));
                filled.and_then(|()| operation.apply(&known[..node.operands.len()]))
            }
            Formula::Unknown => None,
        };
        let mut variables = node.variables;
        while variables != 0 {
            self.readers[variables.trailing_zeros() as usize].push(id);
            variables &= variables - 1;
        }
        self.values[id] = (true, value);
        value
    }

    /// The dividend and the divisor, if it is a remainder.
    pub fn as_remainder(&self, id: NodeId) -> Option<(NodeId, NodeId)> {
        let node = &self.nodes[id];
        matches!(node.formula, Formula::Apply(Operation::Remainder)).then(|| (node.operands[0], node.operands[1]))
    }

    /// A node and those that it is computed from.
    fn parts(&self, id: NodeId) -> Vec<NodeId> {
        let (mut parts, mut next) = (vec![id], 0);
        while let Some(&part) = parts.get(next) {
            for operand in &self.nodes[part].operands {
                parts.extend((!parts.contains(operand)).then_some(*operand));
            }
            next += 1;
        }
        parts
    }

    /// The present values of all that something which depends on a variable is divided by.
    pub fn divisors_in(&mut self, id: NodeId, variable: usize) -> Vec<i64> {
        let mut divisors = Vec::new();
        for part in if self.is_polynomial(id) { Vec::new() } else { self.parts(id) } {
            if let Node { formula: Formula::Apply(Operation::Quotient | Operation::Remainder), operands, .. } =
                &self.nodes[part]
                && self.nodes[operands[0]].variables >> variable & 1 == 1
                && let Some(divisor @ 2..) = self.value(operands[1])
                && !divisors.contains(&divisor)
            {
                divisors.push(divisor);
            }
        }
        divisors
    }

    pub fn numbers_in(&mut self, id: NodeId) -> Vec<i64> {
        let mut parts = self.parts(id);
        parts.retain(|&part| self.nodes[part].variables == 0);
        parts.into_iter().filter_map(|part| self.value(part)).collect()
    }
}
