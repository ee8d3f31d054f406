//! Scales the terms of a model, so that their sum fits what was measured.
//!
//! Often the data cannot tell two terms apart: if every job keeps its CPUs busy, nothing shows the idle power. Each
//! scale is therefore drawn towards the one that fits all terms together, and the noisier the data, the harder.

/// Keeps the equations solvable where the data are exact.
const LEAST_PULL: f64 = 1e-9;

pub struct Observation {
    pub terms: Vec<f64>,
    pub measured: f64,
    pub weight: f64,
}

impl Observation {
    pub fn modelled(&self, scales: &[f64]) -> f64 {
        self.terms
            .iter()
            .zip(scales)
            .map(|(term, scale)| term * scale)
            .sum()
    }
}

/// No scale is below 0. `independent` is how many independent observations these are worth.
pub fn scales(observations: &[Observation], independent: f64) -> Option<Vec<f64>> {
    let all_weight: f64 = observations.iter().map(|one| one.weight).sum();
    let mean = |of: &dyn Fn(&Observation) -> f64| {
        observations
            .iter()
            .map(|one| one.weight * of(one))
            .sum::<f64>()
            / all_weight
    };
    let unscaled = mean(&|one| one.terms.iter().sum());
    let common = Some(mean(&|one| one.measured) / unscaled)
        .filter(|scale| scale.is_finite() && *scale > 0.0)?;

    let count = observations.first()?.terms.len();
    let equation = |row: usize| {
        let products = (0..count).map(|column| mean(&|one| one.terms[row] * one.terms[column]));
        products
            .chain([mean(&|one| one.terms[row] * one.measured)])
            .collect()
    };
    let equations: Vec<Vec<f64>> = (0..count).map(equation).collect();

    let least_pull = LEAST_PULL * unscaled * unscaled;
    let unpulled = solve_not_below_zero(&equations, common, least_pull);
    let noise = mean(&|one| (one.measured - one.modelled(&unpulled)).powi(2));
    let pull = noise / independent / (common * common);
    Some(solve_not_below_zero(
        &equations,
        common,
        pull.max(least_pull),
    ))
}

fn solve_not_below_zero(equations: &[Vec<f64>], towards: f64, pull: f64) -> Vec<f64> {
    let count = equations.len();
    let mut pulled = equations.to_vec();
    for (at, equation) in pulled.iter_mut().enumerate() {
        equation[at] += pull;
        equation[count] += pull * towards;
    }
    loop {
        let scales = solve(pulled.clone());
        let Some(lowest) = (0..count)
            .filter(|&at| scales[at] < 0.0)
            .min_by(|&a, &b| scales[a].total_cmp(&scales[b]))
        else {
            return scales;
        };
        pulled[lowest] = (0..=count)
            .map(|column| if column == lowest { 1.0 } else { 0.0 })
            .collect();
    }
}

/// Gauss-Jordan. The pull keeps every pivot above 0.
fn solve(mut equations: Vec<Vec<f64>>) -> Vec<f64> {
    let count = equations.len();
    for at in 0..count {
        let pivot = equations[at].clone();
        for (_, equation) in equations
            .iter_mut()
            .enumerate()
            .filter(|(row, _)| *row != at)
        {
            let factor = equation[at] / pivot[at];
            for (value, above) in equation.iter_mut().zip(&pivot) {
                *value -= factor * above;
            }
        }
    }
    (0..count)
        .map(|at| equations[at][count] / equations[at][at])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(points: &[(f64, f64)]) -> Vec<i64> {
        let observation = |&(load, measured): &(f64, f64)| Observation {
            terms: vec![1.0, 4.0 * load],
            measured,
            weight: 1.0,
        };
        let observations: Vec<Observation> = points.iter().map(observation).collect();
        scales(&observations, 1e6)
            .unwrap()
            .iter()
            .map(|scale| scale.round() as i64)
            .collect()
    }

    #[test]
    fn a_line_is_found_and_a_point_keeps_the_proportions() {
        assert_eq!(
            fitted(&[(0.0, 200.0), (0.5, 400.0), (1.0, 600.0)]),
            [200, 100]
        );
        assert_eq!(fitted(&[(1.0, 400.0), (1.0, 600.0)]), [100, 100]);
    }

    #[test]
    fn power_never_falls_with_use() {
        assert_eq!(fitted(&[(0.0, 600.0), (1.0, 400.0)]), [500, 0]);
    }
}
