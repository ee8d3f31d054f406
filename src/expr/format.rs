//! Python's two ways of formatting: `%.1f` and `{:.1f}`, the second with pint's `~` for unit symbols.

use super::arguments::Arguments;
use super::error::{Error, Result, fail};
use super::units::Spelling;
use super::{Form, Number, Value, print};

/// Far more than a message needs. A larger width or precision would only be a way to use up memory.
const MOST_WIDTH: usize = 1000;
const MOST_BYTES: usize = 1 << 20;

pub enum Piece<'a> {
    Text(&'a str),
    /// `at` is where `field` starts in the pattern.
    Field {
        at: usize,
        field: &'a str,
        spec: &'a str,
    },
}

/// The parts of an f-string, or of a pattern for `str.format`.
pub fn pieces(pattern: &str) -> Result<Vec<Piece<'_>>> {
    let mut all = Vec::new();
    let mut rest = pattern;
    while let Some(brace) = rest.find(['{', '}']) {
        if rest[brace..].starts_with("{{") || rest[brace..].starts_with("}}") {
            all.push(Piece::Text(&rest[..=brace]));
            rest = &rest[brace + 2..];
            continue;
        }
        all.push(Piece::Text(&rest[..brace]));
        let Some(inner) = rest[brace..].strip_prefix('{') else {
            return fail("a `}` stands alone; write `}}`");
        };
        let (field, after_field) = inner.split_at(field_length(inner));
        let Some((spec, after)) = after_field.split_once('}') else {
            return fail("a `{` is not closed; write `{{` for the brace itself");
        };
        all.push(Piece::Field {
            at: pattern.len() - inner.len(),
            field: field.trim_end_matches("!s").trim_end_matches("!r"),
            spec: spec.strip_prefix(':').unwrap_or_default(),
        });
        rest = after;
    }
    all.push(Piece::Text(rest));
    Ok(all)
}

/// Up to the first `:` or `}` outside brackets.
fn field_length(text: &str) -> usize {
    let mut depth = 0;
    for (at, c) in text.char_indices() {
        match c {
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            ':' | '}' if depth == 0 => return at,
            _ => {}
        }
    }
    text.len()
}

fn append(text: &mut String, more: &str) -> Result<()> {
    text.push_str(more);
    if text.len() > MOST_BYTES {
        Err(Error::over_budget("memory"))
    } else {
        Ok(())
    }
}

/// `str.format`.
pub fn braces(pattern: &str, arguments: &Arguments) -> Result<String> {
    let mut text = String::new();
    let mut positions = 0..;
    for piece in pieces(pattern)? {
        match piece {
            Piece::Text(plain) => text.push_str(plain),
            Piece::Field { field, spec, .. } => {
                let position = if field.is_empty() {
                    positions.next()
                } else {
                    field.parse().ok()
                };
                let by_position = position.and_then(|at: usize| arguments.positional.get(at));
                let value = by_position.or_else(|| arguments.by_name(field));
                append(
                    &mut text,
                    &with_spec(value.ok_or_else(too_few_values)?, spec)?,
                )?;
            }
        }
    }
    Ok(text)
}

fn too_few_values() -> Error {
    Error::new("the pattern has more fields than there are values")
}

#[derive(Default)]
struct Spec {
    fill: Option<char>,
    align: Option<char>,
    sign: Option<char>,
    width: usize,
    grouping: Option<char>,
    precision: Option<usize>,
    kind: Option<char>,
}

fn take(rest: &mut &str, choices: &str) -> Option<char> {
    let first = rest.chars().next().filter(|&c| choices.contains(c))?;
    *rest = &rest[1..];
    Some(first)
}

fn take_number(rest: &mut &str) -> Result<usize> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    match digits.parse() {
        _ if digits.is_empty() => Ok(0),
        Ok(number @ ..=MOST_WIDTH) => Ok(number),
        _ => Err(Error::over_budget("memory")),
    }
}

fn take_precision(rest: &mut &str) -> Result<Option<usize>> {
    take(rest, ".").map(|_| take_number(rest)).transpose()
}

impl Spec {
    fn parse(text: &str) -> Result<Self> {
        let mut spec = Self::default();
        let mut rest = text;
        let mut chars = text.chars();
        if let Some(fill) = chars.next()
            && chars.as_str().starts_with(['<', '>', '^', '='])
        {
            spec.fill = Some(fill);
            rest = chars.as_str();
        }
        spec.align = take(&mut rest, "<>^=");
        spec.sign = take(&mut rest, "+- ");
        if take(&mut rest, "0").is_some() {
            spec.fill.get_or_insert('0');
            spec.align.get_or_insert('=');
        }
        spec.width = take_number(&mut rest)?;
        spec.grouping = take(&mut rest, ",_");
        spec.precision = take_precision(&mut rest)?;
        spec.kind = take(&mut rest, "bdeEfFgGnosxX%");
        if !rest.is_empty() {
            return fail(format!("`{text}` is not a format, such as `.1f`"));
        }
        Ok(spec)
    }

    /// Takes what follows a `%`.
    fn take_printf(rest: &mut &str) -> Result<Self> {
        let mut spec = Self {
            align: Some('>'),
            ..Self::default()
        };
        while let Some(flag) = take(rest, "-+ 0#") {
            match flag {
                '-' => {
                    spec.fill = None;
                    spec.align = Some('<');
                }
                '0' if spec.align != Some('<') => {
                    spec.fill = Some('0');
                    spec.align = Some('=');
                }
                '+' | ' ' => spec.sign = Some(flag),
                _ => {}
            }
        }
        spec.width = take_number(rest)?;
        spec.precision = take_precision(rest)?;
        spec.kind = match take(rest, "sridxXoeEfFgG%") {
            None => return fail("a `%` in the pattern starts no format; write `%%` for the sign"),
            Some('i') => Some('d'),
            kind => kind,
        };
        Ok(spec)
    }

    fn printf_value(&self, value: &Value) -> Result<String> {
        match (self.kind, value) {
            (Some('s'), _) => Ok(self.text(&value.to_string())),
            (Some('r'), _) => Ok(self.text(&print::repr(value))),
            (_, Value::Str(_)) => fail("expected a number, found str"),
            (Some('d' | 'x' | 'X' | 'o'), _) => self.number(Number::Int(value.int()?)),
            _ => self.number(Number::Float(value.float()?)),
        }
    }

    fn pad(&self, sign: &str, body: &str, default: char) -> String {
        let room = self.width.saturating_sub(sign.len() + body.chars().count());
        let fill = |count: usize| String::from(self.fill.unwrap_or(' ')).repeat(count);
        match self.align.unwrap_or(default) {
            _ if room == 0 => [sign, body].concat(),
            '<' => format!("{sign}{body}{}", fill(room)),
            '^' => format!("{}{sign}{body}{}", fill(room / 2), fill(room - room / 2)),
            '=' => format!("{sign}{}{body}", fill(room)),
            _ => format!("{}{sign}{body}", fill(room)),
        }
    }

    fn text(&self, text: &str) -> String {
        let length = self.precision.unwrap_or(usize::MAX);
        let shown: String = text.chars().take(length).collect();
        self.pad("", &shown, '<')
    }

    fn number(&self, number: Number) -> Result<String> {
        let size = number.float().abs();
        let precision = self.precision.unwrap_or(6);
        let mut body = match (number, self.kind) {
            (Number::Int(whole), None | Some('d' | 'n')) => whole.unsigned_abs().to_string(),
            (Number::Int(whole), Some('x' | 'X')) => format!("{:x}", whole.unsigned_abs()),
            (Number::Int(whole), Some('o')) => format!("{:o}", whole.unsigned_abs()),
            (Number::Int(whole), Some('b')) => format!("{:b}", whole.unsigned_abs()),
            (_, Some(kind @ ('d' | 'x' | 'X' | 'o' | 'b' | 's'))) => {
                return fail(format!(
                    "the format `{kind}` cannot show this number; use `.0f`"
                ));
            }
            _ if !size.is_finite() => print::float(size),
            (_, Some('f' | 'F')) => format!("{size:.precision$}"),
            (_, Some('%')) => format!("{:.precision$}%", size * 100.0),
            (_, Some('e' | 'E')) => print::python_exponent(&format!("{size:.precision$e}")),
            (_, None) if self.precision.is_none() => print::float(size),
            (_, kind) => general(size, precision.max(1), kind.is_none()),
        };
        if self.kind.is_some_and(|kind| kind.is_ascii_uppercase()) {
            body.make_ascii_uppercase();
        }
        if let Some(separator) = self.grouping {
            body = crate::text::grouped(&body).replace(',', &separator.to_string());
        }
        let sign = match self.sign {
            _ if number.float().is_sign_negative() && !size.is_nan() => "-",
            Some('+') => "+",
            Some(' ') => " ",
            _ => "",
        };
        Ok(self.pad(sign, &body, '>'))
    }
}

/// The `g` format. Without a type letter, Python keeps one decimal and turns to an exponent one digit sooner.
fn general(size: f64, digits: usize, keeps_point: bool) -> String {
    let scientific = format!("{size:.0$e}", digits - 1);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    let trim = |number: &str| {
        if number.contains('.') {
            number
                .trim_end_matches('0')
                .trim_end_matches('.')
                .to_owned()
        } else {
            number.to_owned()
        }
    };
    match exponent.parse::<i64>() {
        Ok(exponent) if (-4..digits as i64 - i64::from(keeps_point)).contains(&exponent) => {
            let plain = trim(&format!(
                "{size:.0$}",
                (digits as i64 - 1 - exponent) as usize
            ));
            if keeps_point && !plain.contains('.') {
                plain + ".0"
            } else {
                plain
            }
        }
        _ => print::python_exponent(&format!("{}e{exponent}", trim(mantissa))),
    }
}

/// `format(value, spec)`.
pub fn with_spec(value: &Value, spec: &str) -> Result<String> {
    let for_number = || Spec::parse(&spec.replace(['~', 'P', 'D'], ""));
    let with_unit = |magnitude: String, unit: super::Unit| {
        let spelling = if spec.contains('~') {
            Spelling::Symbol
        } else {
            Spelling::Name
        };
        let shown = print::with_unit(magnitude, &unit.show(spelling));
        if spec.contains('P') {
            shown.replace(" / ", "/").replace(" * ", "·")
        } else {
            shown
        }
    };
    match (value, value.scalar()) {
        _ if spec.is_empty() => Ok(value.to_string()),
        (_, Some((number, None))) => Spec::parse(spec)?.number(number),
        (_, Some((number, Some(unit)))) => Ok(with_unit(for_number()?.number(number)?, unit)),
        (Value::Array(array), _) if array.form == Form::Data => with_spec(&array.item()?, spec),
        (Value::Array(array), _) if let Some(unit) = array.unit => {
            let spec = for_number()?;
            spec.number(Number::Float(0.0))?;
            let element = |value| spec.number(Number::Float(value)).unwrap_or_default();
            let elements = print::grid(array, element).replace('\n', "");
            Ok(with_unit(elements, unit))
        }
        (Value::Str(text), _)
            if let spec @ Spec {
                kind: None | Some('s'),
                ..
            } = Spec::parse(spec)? =>
        {
            Ok(spec.text(text))
        }
        _ => fail(format!(
            "{} cannot be formatted with `{spec}`",
            value.type_name()
        )),
    }
}

/// `pattern % values`.
pub fn printf(pattern: &str, values: &[Value]) -> Result<String> {
    let mut text = String::new();
    let mut rest = pattern;
    let mut values = values.iter();
    while let Some((plain, after)) = rest.split_once('%') {
        text.push_str(plain);
        rest = after;
        let spec = Spec::take_printf(&mut rest)?;
        let shown = match spec.kind {
            Some('%') => "%".to_owned(),
            _ => spec.printf_value(values.next().ok_or_else(too_few_values)?)?,
        };
        append(&mut text, &shown)?;
    }
    if values.next().is_some() {
        return fail("the pattern has fewer fields than there are values");
    }
    Ok(text + rest)
}
