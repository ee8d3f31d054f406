//! Job ids: `31`, `39_1`, `39_[3-9%2]`, `21+1`, and any of them with a step after a dot.

use super::words::digits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct JobId<'a> {
    /// The id without its step.
    pub job: &'a str,
    /// The number that it starts with: the job's, the array's or the heterogeneous job's.
    pub number: i64,
    /// Slurm's raw number, where the id gives it away.
    pub raw: Option<i64>,
    /// Jobs that the id stands for. `None` if its list of tasks was cut.
    pub tasks: Option<i64>,
    pub step: Option<&'a str>,
}

pub fn job_id(text: &str) -> Option<JobId<'_>> {
    let (head, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let number = digits(head).filter(|&number| number <= u32::MAX.into())?;
    if let Some(list) = rest.strip_prefix("_[") {
        let sound = list
            .bytes()
            .all(|byte| byte.is_ascii_digit() || b",-:%.]+".contains(&byte));
        let tasks = list.strip_suffix(']').and_then(task_count);
        return sound.then_some(JobId {
            job: text,
            number,
            raw: Some(number),
            tasks,
            step: None,
        });
    }
    // A spreadsheet with a decimal comma saves the step `123.1` as `123,1`.
    let (part, step) = match rest.bytes().position(|byte| byte == b'.' || byte == b',') {
        Some(dot) => (&rest[..dot], Some(&rest[dot + 1..])),
        None => (rest, None),
    };
    let raw = match part.as_bytes().first() {
        None => Some(number),
        Some(b'_') => digits(&part[1..]).map(|_| None)?,
        Some(b'+') => Some(number + digits(&part[1..])?),
        _ => return None,
    };
    let is_step = |step: &str| {
        !step.is_empty()
            && step
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'+')
    };
    step.is_none_or(is_step).then(|| JobId {
        job: &text[..head.len() + part.len()],
        number,
        raw,
        tasks: Some(1),
        step,
    })
}

fn task_count(list: &str) -> Option<i64> {
    let without_throttle = list.split('%').next()?;
    let mut total = 0_i64;
    for item in without_throttle.split(',') {
        let (range, step) = item.split_once(':').unwrap_or((item, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let distance = (digits(last)? - digits(first)?).max(0);
        total = total.checked_add(distance.checked_div(digits(step)?)? + 1)?;
    }
    Some(total)
}
