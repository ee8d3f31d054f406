//! Evaluates the simplest expressions for many jobs at once: arithmetic, comparisons and logic on a job's fields.
//!
//! The tree walker stays the reference. A cell is either exactly what the walker gives for that job, or open, which
//! leaves the job to the walker: for a missing field, an error, or any construct that is not listed here.
//! Start at [`ColumnEnv::eval`].

use super::operators::holds;
use super::symbols::Symbols;
use super::syntax::{Argument, Binary, Comparison, Expr, Kind, Logic, Unary};
use super::unit_rules::{Comparable, Plan, Side, comparable, plan};
use super::units::Conversion;
use super::{Number, Unit, Value};

/// The cell of a job that is left to the tree walker.
const OPEN: f64 = f64::NAN;
/// From here on, a double no longer holds each whole number.
const INEXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Where the jobs' fields come from.
pub trait JobFields {
    fn job_count(&self) -> usize;
    /// One value for each job. `None` where the job lacks the field.
    fn values(&mut self, field: &str) -> &[Option<Value>];
}

#[derive(Clone, Copy, PartialEq)]
enum CellType {
    Truth,
    Whole(Option<Unit>),
    Float(Option<Unit>),
}

/// One value for each job, all of one type.
#[derive(Clone)]
pub struct Column {
    cell_type: CellType,
    cells: Vec<f64>,
}

pub struct ColumnEnv<'a> {
    constants: &'a [Option<Value>],
    locals: Vec<Option<Column>>,
    jobs: &'a mut dyn JobFields,
}

impl CellType {
    fn unit(self) -> Option<Unit> {
        match self {
            Self::Truth => None,
            Self::Whole(unit) | Self::Float(unit) => unit,
        }
    }

    fn is_whole(self) -> bool {
        !matches!(self, Self::Float(_))
    }

    /// The number as a cell, which is open where a double could differ from the walker's result.
    fn cell(self, number: f64) -> f64 {
        let limit = if self.is_whole() {
            INEXACT
        } else {
            f64::INFINITY
        };
        if number.abs() < limit { number } else { OPEN }
    }
}

fn typed_cell(value: &Value) -> Option<(CellType, f64)> {
    let (number, unit) = value.scalar()?;
    let cell_type = match (value, number) {
        (Value::Bool(_), _) => CellType::Truth,
        (_, Number::Int(_)) => CellType::Whole(unit),
        (_, Number::Float(_)) => CellType::Float(unit),
    };
    Some((cell_type, cell_type.cell(number.float())))
}

impl Column {
    /// `None` where the cell is open.
    pub fn value(&self, job: usize) -> Option<Value> {
        let cell = self.cell(job)?;
        Some(match self.cell_type {
            CellType::Truth => Value::Bool(cell != 0.0),
            CellType::Whole(unit) => Value::number(Number::Int(cell as i64), unit),
            CellType::Float(unit) => Value::number(Number::Float(cell), unit),
        })
    }

    /// `None` where the cell is open, or no truth value.
    pub fn truth(&self, job: usize) -> Option<bool> {
        let cell = self
            .cell(job)
            .filter(|_| self.cell_type == CellType::Truth)?;
        Some(cell != 0.0)
    }

    pub fn is_open(&self, job: usize) -> bool {
        self.cells[job].is_nan()
    }

    fn cell(&self, job: usize) -> Option<f64> {
        (!self.is_open(job)).then_some(self.cells[job])
    }

    fn of_truths(truths: impl Iterator<Item = Option<bool>>) -> Self {
        Self {
            cell_type: CellType::Truth,
            cells: truths.map(|truth| truth.map_or(OPEN, f64::from)).collect(),
        }
    }

    /// The first number gives the type.
    fn of_values<'v>(values: impl Iterator<Item = Option<&'v Value>> + Clone) -> Option<Self> {
        let (cell_type, _) = values.clone().flatten().find_map(typed_cell)?;
        let cell = |value: Option<&Value>| match value.and_then(typed_cell) {
            Some((own_type, cell)) if own_type == cell_type => cell,
            _ => OPEN,
        };
        Some(Self {
            cell_type,
            cells: values.map(cell).collect(),
        })
    }

    fn side(&self) -> Side {
        Side {
            unit: self.cell_type.unit(),
            is_zero: self.cells.iter().all(|&cell| cell == 0.0),
        }
    }

    fn without_unit(self) -> Option<Self> {
        let cell_type = match self.cell_type {
            CellType::Whole(Some(_)) => CellType::Whole(None),
            CellType::Float(Some(_)) => CellType::Float(None),
            _ => return None,
        };
        Some(Self { cell_type, ..self })
    }

    /// The cells of both columns side by side, each after its conversion.
    fn pairs(
        &self,
        right: &Self,
        [to_left, to_right]: [Conversion; 2],
    ) -> impl Iterator<Item = (f64, f64)> {
        let pairs = self.cells.iter().zip(&right.cells);
        pairs.map(move |(&left, &right)| (to_left.apply(left), to_right.apply(right)))
    }

    fn arithmetic(&self, op: Binary, right: &Self) -> Option<Self> {
        let has_one_unit = self.cell_type.unit().is_some() != right.cell_type.unit().is_some();
        let apply: fn(f64, f64) -> f64 = match op {
            // The unit of such a sum depends on whether the plain number is zero.
            Binary::Add | Binary::Subtract if has_one_unit => return None,
            Binary::Add => |a, b| a + b,
            Binary::Subtract => |a, b| a - b,
            Binary::Multiply => |a, b| a * b,
            Binary::Divide => |a, b| a / b,
            _ => return None,
        };
        let Plan { conversions, unit } = plan(op, self.side(), right.side(), None).ok()?;
        let stays_whole = self.cell_type.is_whole()
            && right.cell_type.is_whole()
            && op != Binary::Divide
            && conversions == [Conversion::NONE; 2];
        let cell_type = if stays_whole {
            CellType::Whole(unit)
        } else {
            CellType::Float(unit)
        };
        let results = self.pairs(right, conversions).map(|(a, b)| apply(a, b));
        Some(Self {
            cell_type,
            cells: results.map(|result| cell_type.cell(result)).collect(),
        })
    }

    fn compare(&self, comparison: Comparison, right: &Self) -> Option<Self> {
        use Comparison::{In, Is, IsNot, NotIn};
        if matches!(comparison, In | NotIn | Is | IsNot) {
            return None;
        }
        let Comparable::Yes(conversions) = comparable(self.side(), right.side()) else {
            return None;
        };
        let test = |(a, b): (f64, f64)| Some(holds(comparison, Some(a.partial_cmp(&b)?)));
        Some(Self::of_truths(self.pairs(right, conversions).map(test)))
    }

    fn logic(&self, logic: Logic, right: &Self) -> Self {
        let decisive = logic == Logic::Or;
        let of_job = |job| match self.truth(job)? {
            left if left == decisive => Some(left),
            _ => right.truth(job),
        };
        Self::of_truths((0..self.cells.len()).map(of_job))
    }

    fn choose(&self, if_true: &Self, if_false: &Self) -> Option<Self> {
        let of_job = |job| match self.truth(job) {
            Some(true) => if_true.cells[job],
            Some(false) => if_false.cells[job],
            None => OPEN,
        };
        (if_true.cell_type == if_false.cell_type).then(|| Self {
            cell_type: if_true.cell_type,
            cells: (0..self.cells.len()).map(of_job).collect(),
        })
    }
}

impl<'a> ColumnEnv<'a> {
    pub fn new(
        symbols: &Symbols,
        constants: &'a [Option<Value>],
        jobs: &'a mut dyn JobFields,
    ) -> Self {
        Self {
            constants,
            locals: vec![None; symbols.names().len()],
            jobs,
        }
    }

    pub fn set(&mut self, slot: usize, column: Column) {
        self.locals[slot] = Some(column);
    }

    /// Each name that has been set, by its slot.
    pub fn into_locals(self) -> Vec<Option<Column>> {
        self.locals
    }

    pub fn eval(&mut self, expr: &Expr) -> Column {
        self.eval_known(&expr.kind)
            .unwrap_or_else(|| Column::of_truths(std::iter::repeat_n(None, self.jobs.job_count())))
    }

    /// `None` if it is open for every job.
    fn eval_known(&mut self, kind: &Kind) -> Option<Column> {
        match kind {
            Kind::Constant(value) => self.repeated(value),
            Kind::Name(slot) => match &self.locals[*slot] {
                Some(column) => Some(column.clone()),
                None => self.repeated(self.constant(*slot)?),
            },
            Kind::Attribute(owner, field) if self.is_job(owner) => {
                Column::of_values(self.jobs.values(field).iter().map(Option::as_ref))
            }
            Kind::Attribute(owner, name) if name == "m" || name == "magnitude" => {
                self.eval(owner).without_unit()
            }
            Kind::Unary(Unary::Not, operand) => {
                let operand = self.eval(operand);
                let jobs = 0..operand.cells.len();
                Some(Column::of_truths(
                    jobs.map(|job| Some(!operand.truth(job)?)),
                ))
            }
            Kind::Binary(op, left, right) => self.eval(left).arithmetic(*op, &self.eval(right)),
            Kind::Compare(first, chain) => self
                .compare_text(first, chain)
                .or_else(|| self.compare_numbers(first, chain)),
            Kind::Logic(logic, left, right) => {
                Some(self.eval(left).logic(*logic, &self.eval(right)))
            }
            Kind::Choice(parts) => {
                let [condition, if_true, if_false] = parts.each_ref().map(|part| self.eval(part));
                condition.choose(&if_true, &if_false)
            }
            Kind::Call(callee, arguments) => self.ask_for_field(callee, arguments),
            _ => None,
        }
    }

    fn repeated(&self, value: &Value) -> Option<Column> {
        let (cell_type, cell) = typed_cell(value)?;
        Some(Column {
            cell_type,
            cells: vec![cell; self.jobs.job_count()],
        })
    }

    /// A parameter or a function, unless a term hides it.
    fn constant(&self, slot: usize) -> Option<&'a Value> {
        let constant = self.constants.get(slot)?.as_ref();
        constant.filter(|_| self.locals[slot].is_none())
    }

    fn is_job(&self, expr: &Expr) -> bool {
        matches!(expr.kind, Kind::Name(slot) if matches!(self.constant(slot), Some(Value::Object("job"))))
    }

    /// As in `job.jobState == 'completed'`.
    fn compare_text(&mut self, first: &Expr, chain: &[(Comparison, Expr)]) -> Option<Column> {
        let [(comparison @ (Comparison::Equal | Comparison::NotEqual), second)] = chain else {
            return None;
        };
        let (Kind::Attribute(owner, field), Kind::Constant(Value::Str(wanted))) =
            (&first.kind, &second.kind)
        else {
            return None;
        };
        let test = |value: &Option<Value>| match value {
            Some(Value::Str(text)) => Some((text == wanted) == (*comparison == Comparison::Equal)),
            _ => None,
        };
        self.is_job(owner)
            .then(|| Column::of_truths(self.jobs.values(field).iter().map(test)))
    }

    fn compare_numbers(&mut self, first: &Expr, chain: &[(Comparison, Expr)]) -> Option<Column> {
        let mut left = self.eval(first);
        let mut all: Option<Column> = None;
        for (comparison, next) in chain {
            let right = self.eval(next);
            let link = left.compare(*comparison, &right)?;
            all = Some(match all {
                Some(before) => before.logic(Logic::And, &link),
                None => link,
            });
            left = right;
        }
        all
    }

    /// `hasattr(job, 'name')`, or `getattr(job, 'name', 0)`.
    fn ask_for_field(&mut self, callee: &Expr, arguments: &[Argument]) -> Option<Column> {
        let (Kind::Name(slot), [owner, field, more @ ..]) = (&callee.kind, arguments) else {
            return None;
        };
        let (Value::Function(function), Kind::Constant(Value::Str(field))) =
            (self.constant(*slot)?, &field.value.kind)
        else {
            return None;
        };
        if !self.is_job(&owner.value) || arguments.iter().any(|argument| argument.name.is_some()) {
            return None;
        }
        let values = self.jobs.values(field).iter();
        match (*function, more) {
            ("hasattr", []) => Some(Column::of_truths(values.map(|value| Some(value.is_some())))),
            ("getattr", [default]) if let Kind::Constant(default) = &default.value.kind => {
                Column::of_values(values.map(|value| value.as_ref().or(Some(default))))
            }
            _ => None,
        }
    }
}
