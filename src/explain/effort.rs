//! How much may be spent on one kernel. Budgets count steps, so that the outcome is the same on every machine.

#[derive(Clone, Copy)]
pub struct Effort {
    /// How often one proposal may make an expression: in lifting, and in simplifying.
    pub expressions: usize,
    pub rewriting: usize,
    /// A lift that has made so many is tangled: it will come to no short formula.
    pub tangle: usize,
    /// The machine's steps in one run on numbers.
    pub run: i64,
    /// The steps in evaluating all proposals, in all launches.
    pub evaluation: i64,
    /// The machine's steps in all the blocks whose `wgmma` are followed.
    pub provenance: i64,
    /// What is said when a check takes more.
    pub excuse: &'static str,
}

impl Effort {
    /// For each of a site's many kernels.
    pub const BRIEF: Self = Self {
        expressions: 120_000,
        rewriting: 100_000,
        tangle: 32_000,
        run: 300_000,
        evaluation: 3_000_000,
        provenance: 12_000_000,
        excuse: "it takes longer than a build allows, and `cudoc explain` tries longer",
    };
    /// For the one kernel that is asked about.
    pub const THOROUGH: Self = Self {
        expressions: 1_200_000,
        rewriting: 5_000_000,
        tangle: usize::MAX,
        run: 6_000_000,
        evaluation: 100_000_000,
        provenance: 2_000_000_000,
        excuse: "it is too large",
    };
}
