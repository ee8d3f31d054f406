//! The one heading under which a run's energy counts as wasted or not.

#[derive(Clone, Copy, PartialEq)]
pub enum Heading {
    Lost,
    Failed,
    TimedOut,
    Cancelled,
    UnderUsed,
}

impl Heading {
    pub fn name(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::Failed => "failed",
            Self::TimedOut => "timed-out",
            Self::Cancelled => "cancelled",
            Self::UnderUsed => "under-used",
        }
    }
}
