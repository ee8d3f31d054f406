//! Attributes and methods of values.

use std::sync::Arc;

use super::arguments::{Arguments, required};
use super::error::{Error, Result, fail};
use super::members::no_member;
use super::reduce::Reduction;
use super::syntax::Binary;
use super::{Array, Env, Form, Number, Unit, Value};
use crate::metrics::Scope;

impl Env<'_> {
    pub(super) fn attribute(&self, owner: &Value, name: &str) -> Option<Value> {
        match (owner, name) {
            (Value::Object(object), _) => self.host.field(object, name),
            (Value::Dict(pairs), _) => pairs.get(name).cloned(),
            (Value::Quantity(number, _), "magnitude" | "m") => Some(Value::number(*number, None)),
            (Value::Quantity(_, unit), "units" | "u") => Some(unit.to_string().as_str().into()),
            (Value::Array(array), _) => array_attribute(array, name),
            _ => None,
        }
    }

    pub(super) fn method(
        &mut self,
        owner: &Value,
        name: &str,
        arguments: &Arguments,
    ) -> Result<Value> {
        match (owner, name) {
            (Value::Array(array), _) => self.array_method(array, name, arguments),
            (Value::Str(text), _) => self.string_method(text, name, arguments),
            (Value::Quantity(number, from), "to" | "m_as") => {
                let to = Unit::parse(arguments.single("x")?.text()?)?;
                let number = if *from == to {
                    *number
                } else {
                    Number::Float(from.to(to)?.apply(number.float()))
                };
                Ok(Value::number(number, (name == "to").then_some(to)))
            }
            // numpy's scalars have these, and a reduction of a plain array gives such a scalar.
            (_, "any" | "all") if owner.scalar().is_some() => owner.truth().map(Value::Bool),
            (_, "item" | "sum" | "mean" | "min" | "max") if owner.scalar().is_some() => {
                Ok(owner.clone())
            }
            (Value::Dict(pairs), "get") => {
                let [key, default] = arguments.bind(["key", "default"])?;
                let found = pairs.get(required(key)?.to_string().as_str());
                Ok(found.or(default).cloned().unwrap_or_default())
            }
            (Value::Dict(_), "keys") => self.items(owner).map(Value::List),
            (Value::Dict(pairs), "values") => self.list(pairs.values().cloned().collect()),
            (Value::Dict(pairs), "items") => {
                let items = pairs
                    .iter()
                    .map(|(key, value)| [Value::Str(key.clone()), value.clone()]);
                self.list(items.map(|pair| Value::Tuple(pair.into())).collect())
            }
            (Value::List(items) | Value::Tuple(items), "count") => {
                Ok(Value::Int(self.positions_of(items, arguments)?.len() as i64))
            }
            (Value::List(items) | Value::Tuple(items), "index") => {
                match self.positions_of(items, arguments)?.first() {
                    Some(&first) => Ok(Value::Int(first as i64)),
                    None => fail("the value is not in the list"),
                }
            }
            _ => Err(no_member(owner, name)),
        }
    }

    fn positions_of(&mut self, items: &[Value], arguments: &Arguments) -> Result<Vec<usize>> {
        let mut positions = Vec::new();
        for (position, item) in items.iter().enumerate() {
            if self.equal(item, arguments.single("x")?)? {
                positions.push(position);
            }
        }
        Ok(positions)
    }

    fn array_method(
        &mut self,
        array: &Arc<Array>,
        name: &str,
        arguments: &Arguments,
    ) -> Result<Value> {
        let owner = Value::Array(Arc::clone(array));
        self.spend_steps(array.size() / 16)?;
        let result = match name {
            "quantile" => return self.quantile(array, arguments),
            _ if let Some(how) = Reduction::named(name) => {
                let [scope, axis] = arguments.bind(["scope", "axis"])?;
                return self.reduction(array, how, scope, axis);
            }
            "item" => return array.item(),
            "sqrt" => return self.binary(Binary::Power, &owner, &Value::Float(0.5)),
            "diff" => {
                let later = array.slice_rows([Some(1), None, None])?;
                let earlier = array.slice_rows([None, Some(-1), None])?;
                return self.binary(Binary::Subtract, &later.into(), &earlier.into());
            }
            "slope" => match arguments.optional("scope")?.map(Value::text).transpose()? {
                None | Some("time") => array.slope()?,
                Some(_) => return fail("slope needs the scope 'time'"),
            },
            "to" => array.to(Unit::parse(arguments.single("unit")?.text()?)?)?,
            "flatten" if array.form != Form::Data => {
                let row_after_row = (0..array.rows).flat_map(|row| array.row(row));
                Array {
                    form: Form::Vector,
                    ..array.with_values(row_after_row.collect(), 1)
                }
            }
            "tolist" if array.form == Form::Vector => return self.items(&owner).map(Value::List),
            "tolist" if array.form == Form::Matrix => return self.rows_as_lists(&owner),
            "measured"
                if let Some((origin, slices)) = &array.origin
                    && slices.is_empty() =>
            {
                let scope = arguments
                    .optional("scope")?
                    .map(scope_of_topology)
                    .transpose()?;
                return Ok(origin.measured(scope).map_or(Value::None, Value::from));
            }
            _ => return Err(no_member(&owner, name)),
        };
        self.spend_on_array(result.size())?;
        Ok(result.into())
    }

    fn rows_as_lists(&mut self, matrix: &Value) -> Result<Value> {
        let mut rows = Vec::new();
        for row in self.items(matrix)?.iter() {
            rows.push(Value::List(self.items(row)?));
        }
        self.list(rows)
    }

    fn quantile(&mut self, array: &Array, arguments: &Arguments) -> Result<Value> {
        let [q, scope] = arguments.bind(["q", "scope"])?;
        let q = required(q)?.float()?;
        if !(0.0..=1.0).contains(&q) {
            return fail("q must be between 0 and 1");
        }
        self.reduction(array, Reduction::Quantile(q), scope, None)
    }

    fn reduction(
        &mut self,
        array: &Array,
        how: Reduction,
        scope: Option<&Value>,
        axis: Option<&Value>,
    ) -> Result<Value> {
        if array.form == Form::Data && axis.is_none() {
            let result = array.reduce(how, scope.map_or(Ok("all"), Value::text)?)?;
            let is_view = Arc::ptr_eq(&result.values, &array.values);
            self.spend_on_array(if is_view {
                result.width()
            } else {
                result.size()
            })?;
            return Ok(result.into());
        }
        let axis = scope.or(axis).map(Value::whole).transpose()?;
        match (array.form, axis) {
            (Form::Vector, _) | (Form::Matrix, None) => array.reduce(how, "all")?.item(),
            (Form::Matrix, Some(0)) => Ok(array.reduce(how, "time")?.to_vector().into()),
            (Form::Matrix, Some(1)) => Ok(array.reduce(how, "job")?.to_vector().into()),
            _ => fail(
                "Data is reduced by scope, as in `.mean('time')`, and a plain array by axis 0 or 1",
            ),
        }
    }
}

fn scope_of_topology(name: &Value) -> Result<Scope> {
    let unknown = || Error::new(format!("`{name}` is not a scope of the topology"));
    Scope::parse(name.text()?).ok_or_else(unknown)
}

fn array_attribute(array: &Array, name: &str) -> Option<Value> {
    let is_data = array.form == Form::Data;
    Some(match name {
        "shape" => {
            let lengths = array.shape().into_iter();
            Value::Tuple(lengths.map(|length| Value::Int(length as i64)).collect())
        }
        "size" => Value::Int(array.size() as i64),
        "scope" if is_data => array.scope_name().into(),
        "array" if is_data => Value::from(Array {
            form: Form::Matrix,
            origin: None,
            ..array.clone()
        }),
        "magnitude" | "m" if !is_data => Value::from(Array {
            unit: None,
            ..array.clone()
        }),
        "units" | "u" => array.unit?.to_string().as_str().into(),
        _ => {
            let (origin, _) = array.origin.as_ref()?;
            origin.attribute(name)?
        }
    })
}
