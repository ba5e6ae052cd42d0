#[derive(Clone, Copy, PartialEq, clap::ValueEnum)] pub enum Format {Svg}
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)] pub enum Background {Light}
