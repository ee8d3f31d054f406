//! What a rule can see of a job.

use crate::expr::{Dialect, Host, Value};
use crate::text::Text;

/// What a job offers to rules.
pub trait Inputs {
    fn lookup(&self, name: &str, dialect: Dialect) -> Option<Value>;
    fn field(&self, object: &str, name: &str, dialect: Dialect) -> Option<Value>;
    /// The length of the metric's shortest series, if the job has the metric.
    fn samples(&self, metric: &str, dialect: Dialect) -> Option<usize>;
    fn bytes(&self) -> usize;
    /// Why a missing input is a gap in this source, and no fault of the rule. A plain name has no object.
    fn excuse(&self, object: &str, field: &str) -> Option<Text>;
}

pub struct Scope<'a> {
    pub inputs: &'a dyn Inputs,
    pub dialect: Dialect,
    pub least_samples: i64,
    /// The only metrics that the tagger's language can see.
    pub listed_metrics: Vec<Text>,
}

impl Host for Scope<'_> {
    #[inline]
    fn lookup(&self, name: &str) -> Option<Value> {
        match name {
            "job" => Some(Value::Object("job")),
            _ if self.dialect == Dialect::Tagger
                && !self.listed_metrics.iter().any(|listed| listed == name) =>
            {
                None
            }
            "numthreads" => Some(Value::Object("numthreads")),
            "required_metrics_min_samples" => Some(Value::Int(self.least_samples)),
            _ => self.inputs.lookup(name, self.dialect),
        }
    }

    fn field(&self, object: &str, name: &str) -> Option<Value> {
        self.inputs.field(object, name, self.dialect)
    }

    fn input_bytes(&self) -> usize {
        self.inputs.bytes()
    }
}
