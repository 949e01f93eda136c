//! What became of each of a table's columns.

use std::collections::HashMap;

use super::Grid;
use crate::dataset::{Account, ColumnAccount, Role};
use crate::wording::shortened;

/// With more columns, those that have the same story share a row.
const FEW_COLUMNS: usize = 60;
const MOST_NAMED: usize = 4;

/// Columns with the same role and detail, so that a wide table's account stays short.
pub(in crate::report) struct Story<'a> {
    pub role: Role,
    pub detail: &'a str,
    pub columns: Vec<&'a str>,
}

pub(in crate::report) fn stories(columns: &[ColumnAccount]) -> Vec<Story<'_>> {
    let mut stories: Vec<Story> = Vec::new();
    let mut places = HashMap::new();
    for ColumnAccount { name, role, detail, .. } in columns {
        let place = *places.entry((*role as u8, detail)).or_insert_with(|| {
            stories.push(Story { role: *role, detail, columns: Vec::new() });
            stories.len() - 1
        });
        stories[place].columns.push(name);
    }
    stories.sort_by_key(|story| story.role as u8);
    stories
}

impl Story<'_> {
    fn row(&self) -> Vec<String> {
        let named: Vec<String> = self.columns.iter().take(MOST_NAMED).map(|name| shortened(name, 24)).collect();
        let names = match self.columns.len() - named.len() {
            0 => named.join(", "),
            rest => format!("{} and {rest} more", named.join(", ")),
        };
        vec![names, self.role.to_string(), self.detail.into()]
    }
}

pub(in crate::report) fn columns(account: &Account) -> Option<Grid> {
    let rows: Vec<Vec<String>> = if account.columns.len() > FEW_COLUMNS {
        stories(&account.columns).iter().map(Story::row).collect()
    } else {
        account.columns.iter().map(|one| vec![one.name.clone(), one.role.to_string(), one.detail.clone()]).collect()
    };
    Grid::new("Columns", ["column", "role", "detail"], rows).words(3).unless_empty()
}
