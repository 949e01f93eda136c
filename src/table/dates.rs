//! Reading a column of dates or times, as people write them.

use chrono::{Month, NaiveDate, Weekday};
use rayon::prelude::*;

const SECONDS_IN_A_DAY: f64 = 86_400.0;
/// Other numbers of four digits are more likely to be codes.
const YEARS: std::ops::RangeInclusive<u32> = 1500..=2500;
/// Words that say nothing about which day is meant. Chrono knows the other spellings of weekdays.
const FILLER_WORDS: &[&str] = &["t", "st", "nd", "rd", "th", "of", "at", "tues", "thur", "thurs"];
/// About this many cells show which layout most of a column has.
const SAMPLE: usize = 1000;

/// Why a column cannot be put in order of time. Each holds an index into the spellings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DateProblem {
    /// A cell that is no date in the format that most cells have.
    Unreadable(usize),
    /// Day-first and month-first both fit every cell, and order the rows differently. This cell is an example.
    Ambiguous(usize),
}

/// What one cell cannot tell, so that the whole column must.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    DayFirst,
    MonthFirst,
    TimeOfDay,
}

/// Seconds since 1970 for each distinct spelling, or NaN for an empty one. A time with no offset is taken as UTC, and
/// a month, quarter or week as its first day.
pub(crate) fn read_dates(spellings: &[&str]) -> Result<Vec<f64>, DateProblem> {
    let read_as = |layout| spellings.par_iter().map(|cell| read_cell(cell, layout)).collect::<Option<Vec<f64>>>();
    let Some(day_first) = read_as(Layout::DayFirst) else {
        let seconds = read_as(Layout::MonthFirst).or_else(|| read_as(Layout::TimeOfDay));
        return seconds.ok_or_else(|| DateProblem::Unreadable(first_misfit(spellings)));
    };
    if spellings.iter().all(|cell| cell.is_empty() || starts_with_year(cell)) {
        return Ok(day_first);
    }
    if let Some(month_first) = read_as(Layout::MonthFirst)
        && let Some(example) = (0..spellings.len()).find(|&at| day_first[at].total_cmp(&month_first[at]).is_ne())
        && !is_dotted(spellings[example])
        && !in_same_order(&day_first, &month_first)
    {
        return Err(DateProblem::Ambiguous(example));
    }
    Ok(day_first)
}

fn first_misfit(spellings: &[&str]) -> usize {
    let sample = spellings.iter().step_by(1 + spellings.len() / SAMPLE);
    let misfits = |layout: &Layout| sample.clone().filter(|cell| read_cell(cell, *layout).is_none()).count();
    let layouts = [Layout::DayFirst, Layout::MonthFirst, Layout::TimeOfDay];
    let usual = layouts.into_iter().min_by_key(misfits).unwrap_or(Layout::DayFirst);
    spellings.par_iter().position_first(|cell| read_cell(cell, usual).is_none()).unwrap_or(0)
}

fn in_same_order(left: &[f64], right: &[f64]) -> bool {
    let mut order: Vec<usize> = (0..left.len()).collect();
    order.par_sort_unstable_by(|&a, &b| left[a].total_cmp(&left[b]));
    order.array_windows().all(|&[row, next]| left[row].total_cmp(&left[next]) == right[row].total_cmp(&right[next]))
}

fn starts_with_year(cell: &str) -> bool {
    cell.bytes().take_while(u8::is_ascii_digit).count() >= 4
}

/// Countries that write dots put the day first.
fn is_dotted(cell: &str) -> bool {
    cell.bytes().skip_while(|byte| !byte.is_ascii_digit()).find(|byte| !byte.is_ascii_digit()) == Some(b'.')
}

fn trailing_digits(text: &str) -> usize {
    text.bytes().rev().take_while(u8::is_ascii_digit).count()
}

fn read_cell(cell: &str, layout: Layout) -> Option<f64> {
    let cell = cell.trim();
    if cell.is_empty() {
        return Some(f64::NAN);
    }
    let (date, time) = cell.split_at_checked(start_of_time(cell).unwrap_or(cell.len()))?;
    let days = match layout {
        Layout::TimeOfDay => date.is_empty().then_some(0)?,
        _ => read_day(date, layout)?.to_epoch_days(),
    };
    let seconds = if time.is_empty() { 0.0 } else { read_time(time)? };
    Some(f64::from(days) * SECONDS_IN_A_DAY + seconds)
}

fn start_of_time(cell: &str) -> Option<usize> {
    let before_am_or_pm =
        || ["AM", "PM", "am", "pm", "a.m.", "p.m."].into_iter().find_map(|end| cell.strip_suffix(end));
    let end_of_hour = cell.find(':').or_else(|| Some(before_am_or_pm()?.trim_end().len()))?;
    match trailing_digits(&cell[..end_of_hour]) {
        // SAS and web servers put a colon between the year and the hour.
        4 => Some(end_of_hour + 1),
        digits => Some(end_of_hour - digits),
    }
}

/// A run of digits or of letters in a date, or one mark between them.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    /// One or two digits.
    Short(u32),
    Year(i32),
    /// Eight digits, as in 20240131.
    Packed(u32),
    MonthName(u32),
    Quarter,
    Week,
    Filler,
}

fn read_day(date: &str, layout: Layout) -> Option<NaiveDate> {
    use Field::{MonthName, Packed, Quarter, Short, Week, Year};
    let calendar = NaiveDate::from_ymd_opt;
    let fields = read_fields(date)?;
    match fields[..] {
        [Year(year), Short(month) | MonthName(month), Short(day)] => calendar(year, month, day),
        [Short(day), Short(month), year] if layout == Layout::DayFirst => calendar(last_year(year, date)?, month, day),
        [Short(month) | MonthName(month), Short(day), year] | [Short(day), MonthName(month), year] => {
            calendar(last_year(year, date)?, month, day)
        }
        [Packed(digits)] => calendar((digits / 10_000) as i32, digits / 100 % 100, digits % 100),
        [Year(year), Short(month) | MonthName(month)] | [Short(month) | MonthName(month), Year(year)] => {
            calendar(year, month, 1)
        }
        // Spreadsheets show a month as `Jan-24`, whereas `Jan 24` is a day with no year.
        [MonthName(month), year] if date.contains('-') => calendar(last_year(year, date)?, month, 1),
        [Year(year), Quarter, Short(quarter @ 1..=4)] | [Quarter, Short(quarter @ 1..=4), Year(year)] => {
            calendar(year, 3 * quarter - 2, 1)
        }
        [Year(year), Week, Short(week)] => NaiveDate::from_isoywd_opt(year, week, Weekday::Mon),
        [Year(year), Week, Short(week), Short(day @ 1..=7)] => {
            NaiveDate::from_isoywd_opt(year, week, Weekday::try_from(day as u8 - 1).ok()?)
        }
        [Year(year)] => calendar(year, 1, 1),
        _ => None,
    }
}

/// The year that ends a date. Two digits mean 1969 to 2068, as in POSIX, and one is refused, since `1.2.3` is no date.
fn last_year(field: Field, date: &str) -> Option<i32> {
    match field {
        Field::Year(year) => Some(year),
        Field::Short(year) if trailing_digits(date.trim_end_matches(|mark: char| !mark.is_ascii_digit())) == 2 => {
            Some(year as i32 + if year < 69 { 2000 } else { 1900 })
        }
        _ => None,
    }
}

fn read_fields(date: &str) -> Option<Vec<Field>> {
    let runs = date.as_bytes().chunk_by(|left, right| {
        (left.is_ascii_digit() && right.is_ascii_digit()) || (left.is_ascii_alphabetic() && right.is_ascii_alphabetic())
    });
    runs.map(read_field).filter(|field| *field != Some(Field::Filler)).collect()
}

fn read_field(run: &[u8]) -> Option<Field> {
    let number = || run.iter().fold(0_u32, |number, &digit| 10 * number + u32::from(digit - b'0'));
    match run {
        [b' ' | b'-' | b'/' | b'.' | b',' | b':' | b'\''] => Some(Field::Filler),
        [b'Q' | b'q'] => Some(Field::Quarter),
        [b'W' | b'w'] => Some(Field::Week),
        [b'0'..=b'9', ..] => match run.len() {
            1 | 2 => Some(Field::Short(number())),
            4 if YEARS.contains(&number()) => Some(Field::Year(number() as i32)),
            8 if YEARS.contains(&(number() / 10_000)) => Some(Field::Packed(number())),
            _ => None,
        },
        _ => read_word(std::str::from_utf8(run).ok()?),
    }
}

fn read_word(word: &str) -> Option<Field> {
    if FILLER_WORDS.iter().any(|filler| filler.eq_ignore_ascii_case(word)) || word.parse::<Weekday>().is_ok() {
        return Some(Field::Filler);
    }
    // Any longer start of the name will do, such as `Sept`.
    let month: Month = word.get(..3)?.parse().ok()?;
    month.name().get(..word.len())?.eq_ignore_ascii_case(word).then(|| Field::MonthName(month.number_from_month()))
}

/// Seconds since midnight in UTC, which an offset can put outside the day.
fn read_time(time: &str) -> Option<f64> {
    let end = time.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.' | b',')).count();
    let mut clock = time[..end].splitn(3, ':');
    let hour: u8 = clock.next()?.parse().ok()?;
    let minute: u8 = clock.next().unwrap_or("0").parse().ok()?;
    let second: f64 = clock.next().unwrap_or("0").replace(',', ".").parse().ok()?;
    let mut suffix = time[end..].trim_start().to_ascii_lowercase();
    suffix.retain(|mark| mark != '.' && mark != ':');
    let (hour, zone) = match suffix.split_at_checked(2) {
        Some(("am", zone)) if hour <= 12 => (hour % 12, zone),
        Some(("pm", zone)) if hour <= 12 => (hour % 12 + 12, zone),
        _ => (hour, suffix.as_str()),
    };
    let seconds = 3600.0 * f64::from(hour) + 60.0 * f64::from(minute) + second;
    // A leap second is 60, and the end of a day is sometimes 24:00.
    (minute < 60 && second < 61.0 && seconds <= SECONDS_IN_A_DAY).then_some(seconds - read_offset(zone.trim_start())?)
}

/// Seconds east of UTC, from a zone in lower case and without its colon.
fn read_offset(zone: &str) -> Option<f64> {
    let offset = ["z", "utc", "gmt"].into_iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone);
    if offset.is_empty() {
        return Some(0.0);
    }
    let digits = i32::from(offset.parse::<i16>().ok()?);
    let hhmm = if offset.len() <= "+01".len() { 100 * digits } else { digits };
    (offset.starts_with(['+', '-']) && hhmm.abs() <= 1400).then(|| f64::from(hhmm / 100 * 3600 + hhmm % 100 * 60))
}

/// The expected seconds are from Python's `datetime`.
#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{DateProblem, read_dates};

    #[track_caller]
    fn assert_each_is(seconds: f64, cells: &[&str]) {
        for &cell in cells {
            assert_eq!(read_dates(&[cell]), Ok(vec![seconds]), "{cell}");
        }
    }

    #[test]
    fn days() {
        assert_each_is(
            1_706_659_200.0,
            &["2024-01-31", "2024/01/31", "20240131", "1/31/2024", "31/01/24", "31-01-2024"],
        );
        assert_each_is(1_706_659_200.0, &["31 Jan 2024", "31-Jan-24", "31JAN2024", "January 31, 2024"]);
        assert_each_is(1_706_659_200.0, &["Wednesday, 31st of January 2024", "Wed Jan. 31st, 2024"]);
        assert_each_is(1_693_872_000.0, &["Tues 5 Sept 2023", "05.09.2023", "2023-Sep-05"]);
        assert_each_is(-86_400.0, &["12/31/69"]);
        assert_each_is(3_124_137_600.0, &["12/31/68"]);
    }

    #[test]
    fn months_quarters_and_weeks_are_their_first_day() {
        assert_each_is(1_711_929_600.0, &["2024-04", "4/2024", "Apr 2024", "Apr-24", "2024Q2", "Q2 2024"]);
        assert_each_is(1_704_067_200.0, &["2024", "2024-Q1"]);
        assert_each_is(1_706_486_400.0, &["2024-W05", "2024W05"]);
        assert_each_is(1_609_632_000.0, &["2020-W53-7"]);
    }

    #[test]
    fn times_and_offsets() {
        assert_each_is(1_706_713_440.0, &["2024-01-31T15:04", "2024-01-31 15:04:00", "31JAN2024:15:04:00"]);
        assert_each_is(1_706_713_440.0, &["1/31/24 3:04 PM", "Jan 31, 2024 at 3:04\u{202f}p.m."]);
        assert_each_is(
            1_706_713_440.0,
            &["2024-01-31T15:04:00Z", "2024-01-31 15:04 UTC", "Wed, 31 Jan 2024 15:04:00 GMT"],
        );
        assert_each_is(1_706_713_445.25, &["2024-01-31T15:04:05.250", "2024-01-31 15:04:05,25"]);
        assert_each_is(1_706_693_640.0, &["2024-01-31T15:04+05:30", "2024-01-31 3:04 pm +0530"]);
        assert_each_is(1_706_742_240.0, &["2024-01-31 15:04:00-08", "2024-01-31 15:04 GMT-8"]);
        assert_each_is(1_706_715_240.0, &["2024-01-31T15:04-00:30"]);
        assert_each_is(1_706_659_200.0, &["1/31/2024 12:00 AM", "2024-01-30 24:00"]);
        assert_each_is(1_706_702_400.0, &["1/31/2024 12 PM"]);
        assert_each_is(75_600.0, &["21:00", "9:00:00 PM", "9pm"]);
    }

    #[test]
    fn one_day_over_twelve_settles_the_column() {
        assert_eq!(read_dates(&["03/04/2024", "13/04/2024"]), Ok(vec![1_712_102_400.0, 1_712_966_400.0]));
        assert_eq!(read_dates(&["03/04/2024", "04/13/2024"]), Ok(vec![1_709_510_400.0, 1_712_966_400.0]));
    }

    #[test]
    fn a_column_is_ambiguous_only_if_its_order_is() {
        assert_eq!(read_dates(&["", "1/1/2024", "3/4/2024", "4/3/2024"]), Err(DateProblem::Ambiguous(2)));
        assert_eq!(read_dates(&["03.04.2024", "04.03.2024"]), Ok(vec![1_712_102_400.0, 1_709_510_400.0]));
        assert!(read_dates(&["1/1/2024", "", "2/1/2024", "12/1/2023"]).is_ok());
    }

    #[test]
    fn some_cells_may_be_empty_or_lack_a_time() {
        let seconds = read_dates(&["2024-01-31", "2024-01-31 15:04", ""]).unwrap();
        assert_eq!(seconds[..2], [1_706_659_200.0, 1_706_713_440.0]);
        assert!(seconds[2].is_nan());
        assert_eq!(read_dates(&[]), Ok(vec![]));
    }

    #[test]
    fn the_cell_unlike_the_rest_is_blamed() {
        assert_eq!(read_dates(&["1/30/2024", "31/1/2024", "1/31/2024"]), Err(DateProblem::Unreadable(1)));
        assert_eq!(read_dates(&["10:30", "2024-01-30", "2024-01-31"]), Err(DateProblem::Unreadable(0)));
        assert_eq!(read_dates(&["10:30", "11:30", "soon"]), Err(DateProblem::Unreadable(2)));
    }

    #[test]
    fn near_misses_are_refused() {
        let dates = ["2023-02-29", "2024-13", "2024Q0", "2024-W53", "Jan 24", "Market 2024", "1.2.3", "0042-07", "-"];
        let times = ["25:00", "10:60", "13:00 PM", "10:30 EST", "10:30+99", "10:30 12", "2024\u{202f}pm", "spam", ":"];
        for cell in dates.into_iter().chain(times) {
            assert_eq!(read_dates(&[cell]), Err(DateProblem::Unreadable(0)), "{cell}");
        }
    }

    proptest! {
        #[test]
        fn no_text_panics(cell in "([0-9]{1,12}|2024|Jan|pm|[-+/:., TQWZé\u{202f}]){0,12}") {
            let _ = read_dates(&[cell.as_str(), "1/2/2024"]);
        }
    }
}
