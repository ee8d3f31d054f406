//! A mistake in an expression, with its place in the source.

use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Error(Box<Detail>);

#[derive(Clone, Debug)]
struct Detail {
    message: String,
    /// Bytes of the source, once the error has passed through an expression.
    span: Option<Range<usize>>,
    over_budget: bool,
    /// The object and field that the host could not give.
    missing: Option<(&'static str, String)>,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Detail {
            message: message.into(),
            span: None,
            over_budget: false,
            missing: None,
        }))
    }

    pub(super) fn over_budget(what: &str) -> Self {
        let mut error = Self::new(format!(
            "the rule needs more {what} than its budget for one job"
        ));
        error.0.over_budget = true;
        error
    }

    pub(super) fn lacking(mut self, object: &'static str, field: &str) -> Self {
        self.0.missing = Some((object, field.to_owned()));
        self
    }

    pub fn missing(&self) -> Option<(&str, &str)> {
        self.0
            .missing
            .as_ref()
            .map(|(object, field)| (*object, field.as_str()))
    }

    /// Keeps a span that is already set, which is the narrower one.
    pub fn at(mut self, span: &Range<usize>) -> Self {
        self.0.span.get_or_insert_with(|| span.clone());
        self
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn span(&self) -> Range<usize> {
        self.0.span.clone().unwrap_or(0..0)
    }

    pub fn is_over_budget(&self) -> bool {
        self.0.over_budget
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

pub fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::new(message))
}
