//! Finds what two lists have in common.

pub struct Paired<T> {
    pub pairs: Vec<(T, T)>,
    pub gone: Vec<T>,
    pub new: Vec<T>,
}

/// Whether a thing of the base and a thing of the head are one.
pub type Rule<'r, T> = &'r dyn Fn(&T, &T) -> bool;

/// Pairs all that the first rule allows, in order; then of the rest all that the second allows, and so on.
pub fn pair_off<T>(gone: Vec<T>, new: Vec<T>, rules: &[Rule<T>]) -> Paired<T> {
    let mut paired = Paired { pairs: Vec::new(), gone, new };
    for rule in rules {
        for old in std::mem::take(&mut paired.gone) {
            match paired.new.iter().position(|new| rule(&old, new)) {
                Some(at) => paired.pairs.push((old, paired.new.remove(at))),
                None => paired.gone.push(old),
            }
        }
    }
    paired
}
