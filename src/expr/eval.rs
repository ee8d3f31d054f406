//! Walks the tree of an expression, for one job.

use std::borrow::Cow;
use std::sync::Arc;

use super::arguments::Arguments;
use super::error::{Error, Result, fail};
use super::members::no_member;
use super::symbols::Dialect;
use super::syntax::{Argument, Clause, Comparison, Expr, Kind, Logic};
use super::{Env, Value, format, index};

impl<'a> Env<'a> {
    pub fn eval(&mut self, expr: &Expr) -> Result<Value> {
        self.spend_steps(1).map_err(|error| error.at(&expr.span))?;
        self.eval_kind(&expr.kind)
            .map_err(|error| error.at(&expr.span))
    }

    /// Borrows a literal or a parameter, where evaluating it would copy it.
    #[inline(always)]
    fn operand<'e>(&mut self, expr: &'e Expr) -> Result<Cow<'e, Value>>
    where
        'a: 'e,
    {
        match &expr.kind {
            Kind::Constant(value) => Ok(Cow::Borrowed(value)),
            Kind::Name(slot)
                if self.dialect != Dialect::Jinja
                    && self.local(*slot).is_none()
                    && let Some(Some(value)) = self.constants.get(*slot) =>
            {
                Ok(Cow::Borrowed(value))
            }
            _ => self.eval(expr).map(Cow::Owned),
        }
    }

    fn eval_all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Value>> {
        exprs.into_iter().map(|expr| self.eval(expr)).collect()
    }

    fn missing(&self, error: impl FnOnce() -> Error) -> Result<Value> {
        match self.dialect {
            Dialect::Jinja => Ok(Value::Undefined),
            _ => Err(error()),
        }
    }

    fn eval_kind(&mut self, kind: &Kind) -> Result<Value> {
        match kind {
            Kind::Constant(value) => Ok(value.clone()),
            Kind::Name(slot) => self.eval_name(*slot),
            Kind::Attribute(owner, name) => self.eval_attribute(owner, name),
            Kind::Unary(op, operand) => {
                let value = self.eval(operand)?;
                self.unary(*op, &value)
            }
            Kind::Binary(op, left, right) => {
                let left = self.operand(left)?;
                let right = self.operand(right)?;
                self.binary(*op, &left, &right)
            }
            Kind::Compare(first, chain) => self.eval_comparisons(first, chain),
            Kind::Logic(logic, left, right) => {
                let left = self.eval(left)?;
                let is_settled = left.truth()? == (*logic == Logic::Or);
                if is_settled {
                    Ok(left)
                } else {
                    self.eval(right)
                }
            }
            Kind::Choice(parts) => {
                let [condition, if_true, if_false] = &**parts;
                let holds = self.eval(condition)?.truth()?;
                self.eval(if holds { if_true } else { if_false })
            }
            Kind::Call(callee, arguments) => self.call(callee, arguments),
            other => self.eval_compound(other),
        }
    }

    fn eval_name(&self, slot: usize) -> Result<Value> {
        if let Some(value) = self.get(slot) {
            return Ok(value);
        }
        let name = self.symbols.name(slot);
        self.missing(|| Error::new(format!("`{name}` is not defined")).lacking("", name))
    }

    fn eval_attribute(&mut self, owner: &Expr, name: &str) -> Result<Value> {
        let owner = self.operand(owner)?;
        if let Value::Undefined = *owner {
            return fail(format!(
                "cannot read `{name}` of something that is not defined"
            ));
        }
        match self.attribute(&owner, name) {
            Some(value) => Ok(value),
            None => self.missing(|| no_member(&owner, name)),
        }
    }

    /// `a < b <= c` ends at the first link that does not hold.
    fn eval_comparisons(&mut self, first: &Expr, chain: &[(Comparison, Expr)]) -> Result<Value> {
        let mut left = self.operand(first)?;
        let mut result = Value::Bool(true);
        for (comparison, next) in chain {
            if !result.truth()? {
                break;
            }
            let right = self.operand(next)?;
            result = self.compare(*comparison, &left, &right)?;
            left = right;
        }
        Ok(result)
    }

    /// Apart from the common kinds, which keeps the frame of each level of recursion small.
    #[inline(never)]
    fn eval_compound(&mut self, kind: &Kind) -> Result<Value> {
        match kind {
            Kind::List(items) => Ok(Value::List(self.eval_items(items)?.into())),
            Kind::Tuple(items) => Ok(Value::Tuple(self.eval_items(items)?.into())),
            Kind::Dict(parts) => {
                let parts = self.eval_items(parts)?;
                let entry = |pair: &[Value]| (pair[0].to_string(), pair[1].clone());
                Ok(Value::dict(parts.chunks(2).map(entry)))
            }
            Kind::Index(owner, key) => self.eval_index(owner, key),
            Kind::Slice(parts) => {
                let [start, stop, step] = &**parts;
                let slice = [
                    self.eval_bound(start)?,
                    self.eval_bound(stop)?,
                    self.eval_bound(step)?,
                ];
                Ok(Value::Slice(Arc::new(slice)))
            }
            Kind::Comprehension(item, clauses) => {
                let mut items = Vec::new();
                self.comprehend(item, clauses, &mut items)?;
                Ok(Value::List(items.into()))
            }
            Kind::Join(parts) => {
                let text = self.eval_all(parts)?.iter().map(Value::to_string).collect();
                self.string(text)
            }
            Kind::Formatted(value, spec) => {
                let value = self.eval(value)?;
                self.string(format::with_spec(&value, spec)?)
            }
            Kind::Filter(value, name, arguments) => {
                let value = self.eval(value)?;
                let arguments = self.arguments(arguments)?;
                self.filter(name, value, &arguments)
            }
            Kind::Test(value, name, arguments) => {
                let value = self.eval(value)?;
                let arguments = self.arguments(arguments)?;
                self.test(name, &value, &arguments).map(Value::Bool)
            }
            Kind::Tagger(node) => node.evaluate(self),
            _ => self.eval_kind(kind),
        }
    }

    /// The items of a container, which count against the budget.
    fn eval_items(&mut self, items: &[Expr]) -> Result<Vec<Value>> {
        let items = self.eval_all(items)?;
        self.spend_on_values(&items, 0)?;
        Ok(items)
    }

    fn eval_bound(&mut self, bound: &Expr) -> Result<Option<i64>> {
        match self.eval(bound)? {
            Value::None => Ok(None),
            value => value.whole().map(Some),
        }
    }

    fn eval_index(&mut self, owner: &Expr, key: &Expr) -> Result<Value> {
        let owner = self.eval(owner)?;
        let key = self.eval(key)?;
        if matches!(key, Value::Slice(_) | Value::Tuple(_)) {
            self.spend_on_slice(&owner)?;
        }
        let item = index::index(&owner, &key);
        // In Jinja, `a['b']` also finds the attribute `a.b`.
        let tries_attribute = self.dialect == Dialect::Jinja && !matches!(owner, Value::Undefined);
        if item.is_ok() || !tries_attribute {
            return item;
        }
        let attribute = key
            .text()
            .ok()
            .and_then(|name| self.attribute(&owner, name));
        Ok(attribute.unwrap_or(Value::Undefined))
    }

    fn spend_on_slice(&mut self, owner: &Value) -> Result<()> {
        match owner {
            Value::Array(array) => self.spend_on_array(array.size() / 4),
            Value::List(_) | Value::Tuple(_) | Value::Str(_) => {
                self.spend_on_array(owner.length()? * 4)
            }
            _ => Ok(()),
        }
    }

    fn arguments(&mut self, arguments: &[Argument]) -> Result<Arguments> {
        let mut all = Arguments::default();
        for Argument { name, value } in arguments {
            match (name, self.eval(value)?) {
                (Some(name), value) => all.named.push((name.clone(), value)),
                (None, value) => all.positional.push(value),
            }
        }
        Ok(all)
    }

    fn call(&mut self, callee: &Expr, arguments: &[Argument]) -> Result<Value> {
        if let Kind::Attribute(owner, name) = &callee.kind {
            let owner = self.eval(owner)?;
            let arguments = self.arguments(arguments)?;
            return self.method(&owner, name, &arguments);
        }
        match self.eval(callee)? {
            // Nearly every rule asks this first, so it is spared the lists of arguments.
            Value::Function("hasattr") if let [owner, name] = arguments => {
                let owner = self.eval(&owner.value)?;
                let name = self.eval(&name.value)?;
                Ok(self.attribute(&owner, name.text()?).is_some().into())
            }
            Value::Function(name) => {
                let arguments = self.arguments(arguments)?;
                self.builtin(name, &arguments)
            }
            other => {
                Err(Error::new(format!("{} cannot be called", other.type_name())).at(&callee.span))
            }
        }
    }

    fn comprehend(&mut self, item: &Expr, clauses: &[Clause], out: &mut Vec<Value>) -> Result<()> {
        let Some((clause, inner)) = clauses.split_first() else {
            let value = self.eval(item)?;
            self.spend_on_values(std::slice::from_ref(&value), 0)?;
            out.push(value);
            return Ok(());
        };
        let items = self.eval(&clause.items)?;
        let items = self.items(&items)?;
        self.scoped(|env| {
            for one in items.iter() {
                env.bind(&clause.targets, one)?;
                if env.all_hold(&clause.conditions)? {
                    env.comprehend(item, inner, out)?;
                }
            }
            Ok(())
        })
    }

    pub(super) fn all_hold(&mut self, conditions: &[Expr]) -> Result<bool> {
        for condition in conditions {
            if !self.eval(condition)?.truth()? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
