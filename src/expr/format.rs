//! Python's two ways of formatting: `%.1f` and `{:.1f}`, the second with pint's `~` for unit symbols.

use super::eval::Arguments;
use super::{Error, Form, Number, Result, Value, builtins, fail, print};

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
    let (mut all, mut rest) = (Vec::new(), pattern);
    while let Some(brace) = rest.find(['{', '}']) {
        let doubled = rest[brace..].starts_with("{{") || rest[brace..].starts_with("}}");
        all.push(Piece::Text(&rest[..brace + usize::from(doubled)]));
        if doubled {
            rest = &rest[brace + 2..];
            continue;
        }
        let inner = rest[brace..]
            .strip_prefix('{')
            .ok_or_else(|| Error::new("a `}` stands alone; write `}}`"))?;
        let mut depth = 0;
        let ends_field = |c: char| {
            depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
            depth == 0 && (c == ':' || c == '}')
        };
        let end = inner
            .find(ends_field)
            .and_then(|end| Some((end, end + inner[end..].find('}')?)));
        let (end, close) =
            end.ok_or_else(|| Error::new("a `{` is not closed; write `{{` for the brace itself"))?;
        let field = inner[..end].trim_end_matches("!s").trim_end_matches("!r");
        all.push(Piece::Field {
            at: pattern.len() - inner.len(),
            field,
            spec: inner[end..close].strip_prefix(':').unwrap_or_default(),
        });
        rest = &inner[close + 1..];
    }
    all.push(Piece::Text(rest));
    Ok(all)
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
    let (mut text, mut next) = (String::new(), 0..);
    for piece in pieces(pattern)? {
        match piece {
            Piece::Text(plain) => text.push_str(plain),
            Piece::Field { field, spec, .. } => {
                let position = if field.is_empty() {
                    next.next()
                } else {
                    field.parse().ok()
                };
                let named = || {
                    arguments
                        .named
                        .iter()
                        .find(|(name, _)| name == field)
                        .map(|(_, value)| value)
                };
                let value = position
                    .and_then(|at: usize| arguments.positional.get(at))
                    .or_else(named);
                append(
                    &mut text,
                    &with_spec(
                        value.ok_or_else(|| {
                            Error::new("the pattern has more fields than there are values")
                        })?,
                        spec,
                    )?,
                )?;
            }
        }
    }
    Ok(text)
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
    if digits.is_empty() {
        Ok(0)
    } else {
        digits
            .parse()
            .ok()
            .filter(|&number| number <= MOST_WIDTH)
            .ok_or_else(|| Error::over_budget("memory"))
    }
}

impl Spec {
    fn parse(text: &str) -> Result<Self> {
        let (mut spec, mut rest) = (Self::default(), text);
        if let Some(fill) = rest
            .chars()
            .next()
            .filter(|fill| rest[fill.len_utf8()..].starts_with(['<', '>', '^', '=']))
        {
            (spec.fill, rest) = (Some(fill), &rest[fill.len_utf8()..]);
        }
        (spec.align, spec.sign) = (take(&mut rest, "<>^="), take(&mut rest, "+- "));
        if take(&mut rest, "0").is_some() {
            (spec.fill, spec.align) = (spec.fill.or(Some('0')), spec.align.or(Some('=')));
        }
        (spec.width, spec.grouping) = (take_number(&mut rest)?, take(&mut rest, ",_"));
        spec.precision = take(&mut rest, ".")
            .map(|_| take_number(&mut rest))
            .transpose()?;
        spec.kind = take(&mut rest, "bdeEfFgGnosxX%");
        if rest.is_empty() {
            Ok(spec)
        } else {
            fail(format!("`{text}` is not a format, such as `.1f`"))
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
        self.pad(
            "",
            &text
                .chars()
                .take(self.precision.unwrap_or(usize::MAX))
                .collect::<String>(),
            '<',
        )
    }

    fn number(&self, number: Number) -> Result<String> {
        let (size, precision) = (number.float().abs(), self.precision.unwrap_or(6));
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
        let shown = print::with_unit(magnitude, &unit.show(spec.contains('~')));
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
            Ok(with_unit(
                print::grid(array, |value| {
                    spec.number(Number::Float(value)).unwrap_or_default()
                })
                .replace('\n', ""),
                unit,
            ))
        }
        (Value::Str(text), _)
            if let Some(spec) = Some(Spec::parse(spec)?)
                .filter(|spec| spec.kind.is_none_or(|kind| kind == 's')) =>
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
    let (mut text, mut rest, mut values) = (String::new(), pattern, values.iter());
    while let Some((plain, after)) = rest.split_once('%') {
        text.push_str(plain);
        rest = after;
        let mut spec = Spec {
            align: Some('>'),
            ..Spec::default()
        };
        while let Some(flag) = take(&mut rest, "-+ 0#") {
            match flag {
                '-' => (spec.fill, spec.align) = (None, Some('<')),
                '0' if spec.align != Some('<') => (spec.fill, spec.align) = (Some('0'), Some('=')),
                '+' | ' ' => spec.sign = Some(flag),
                _ => {}
            }
        }
        spec.width = take_number(&mut rest)?;
        spec.precision = take(&mut rest, ".")
            .map(|_| take_number(&mut rest))
            .transpose()?;
        let kind = take(&mut rest, "sridxXoeEfFgG%").ok_or_else(|| {
            Error::new("a `%` in the pattern starts no format; write `%%` for the sign")
        })?;
        let mut next = || {
            values
                .next()
                .ok_or_else(|| Error::new("the pattern has more fields than there are values"))
        };
        let number = |value: &'_ Value| {
            if let Value::Str(_) = value {
                fail("expected a number, found str")
            } else {
                Ok(value.clone())
            }
        };
        spec.kind = Some(if kind == 'i' { 'd' } else { kind });
        let shown = match kind {
            '%' => "%".to_owned(),
            's' => spec.text(&next()?.to_string()),
            'r' => spec.text(&print::repr(next()?)),
            'd' | 'i' | 'x' | 'X' | 'o' => {
                spec.number(Number::Int(builtins::int(&number(next()?)?)?.whole()?))?
            }
            _ => spec.number(Number::Float(number(next()?)?.float()?))?,
        };
        append(&mut text, &shown)?;
    }
    if values.next().is_some() {
        fail("the pattern has fewer fields than there are values")
    } else {
        Ok(text + rest)
    }
}
