//! Floats as Go prints them.

/// With the shortest digits, `%v` and `%g` write a million as `1e+06`.
const SHORTEST_EXPONENT_FROM: i32 = 6;

/// A float as `%v` writes it.
pub fn shortest(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "+Inf" } else { "-Inf" }.to_owned();
    }
    let scientific = format!("{number:e}");
    if (-4..SHORTEST_EXPONENT_FROM).contains(&exponent(&scientific)) {
        number.to_string()
    } else {
        with_go_exponent(&scientific)
    }
}

/// A float as `%.3g` writes it.
pub fn significant(number: f64, digits: usize) -> String {
    let decimals = digits - 1;
    let rounded: f64 = format!("{number:.decimals$e}").parse().unwrap_or(number);
    let scientific = format!("{rounded:e}");
    if (-4..digits as i32).contains(&exponent(&scientific)) {
        rounded.to_string()
    } else {
        with_go_exponent(&scientific)
    }
}

fn exponent(scientific: &str) -> i32 {
    let written = scientific.split_once('e').map(|(_, exponent)| exponent);
    written
        .and_then(|exponent| exponent.parse().ok())
        .unwrap_or(0)
}

/// `1.5e3` becomes `1.5e+03`.
pub fn with_go_exponent(scientific: &str) -> String {
    let mantissa = scientific.split('e').next().unwrap_or_default();
    format!("{mantissa}e{:+03}", exponent(scientific))
}
