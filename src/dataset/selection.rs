//! Which columns become features, by what their cells show.

use std::collections::HashMap;

use rayon::prelude::*;

use super::bookkeeping::{self, Bookkeeping};
use super::choices::Choices;
use super::leaks::{self, Suspect};
use super::level_effects::ManyLevels;
use super::roles::{Typed, Typing, settle_type};
use super::splitting::Leads;
use super::target::Target;
use super::{ColumnAccount, Encoded, Feature, FeatureKind, Inputs, Role};
use crate::table::Cells;
use crate::task::Classes;
use crate::wording::quoted;
use crate::{Error, Note, Result, limits};

/// The features of a table, with a position and a column of inputs for each.
pub(super) struct Features {
    /// Their columns in the table.
    pub positions: Vec<usize>,
    pub features: Vec<Feature>,
    pub inputs: Inputs,
    /// Those that pooling would cost their signal.
    pub many_levels: Vec<ManyLevels>,
}

impl Features {
    pub fn has_any_besides(&self, positions: &[usize]) -> bool {
        self.positions.iter().any(|position| !positions.contains(position))
    }

    /// Does nothing if that column is no feature.
    pub fn remove(&mut self, position: usize) {
        while let Some(index) = self.positions.iter().position(|&other| other == position) {
            self.positions.remove(index);
            self.features.remove(index);
            self.inputs.columns.remove(index);
            self.many_levels.retain(|category| category.position != position);
        }
    }
}

/// What selecting leaves to be said, and to be looked into.
pub(super) struct Remarks<'a> {
    /// One for each column of the table.
    pub accounts: &'a mut [ColumnAccount],
    pub notes: &'a mut Vec<Note>,
    pub leads: &'a mut Leads,
}

pub(super) struct Selector<'a> {
    pub typing: Typing<'a>,
    pub choices: &'a Choices,
    pub target: &'a Target,
}

enum Ruling {
    LeftOut(String),
    Used(Box<Used>),
}

struct Used {
    position: usize,
    features: Vec<(Feature, Encoded)>,
    notes: Vec<Note>,
    many_levels: Option<ManyLevels>,
}

impl Used {
    /// Of up to `rows` rows of each input.
    fn hashes(&self, rows: usize) -> Vec<u128> {
        self.features.iter().map(|(_, column)| column.hash(rows)).collect()
    }
}

/// For each column, the position of the first with the same inputs. Only columns that start alike are read to the end.
fn first_copies(columns: &[Used]) -> Vec<usize> {
    const START_ROWS: usize = 1024;
    let starts: Vec<Vec<u128>> = columns.par_iter().map(|used| used.hashes(START_ROWS)).collect();
    let mut counts: HashMap<&[u128], usize> = HashMap::new();
    starts.iter().for_each(|start| *counts.entry(start).or_default() += 1);
    let whole = |(used, start): (&Used, &Vec<u128>)| match counts[start.as_slice()] {
        1 => start.clone(),
        _ => used.hashes(usize::MAX),
    };
    let hashes: Vec<Vec<u128>> = columns.par_iter().zip(&starts).map(whole).collect();
    let mut firsts = HashMap::new();
    columns.iter().zip(hashes).map(|(used, hashes)| *firsts.entry(hashes).or_insert(used.position)).collect()
}

impl Selector<'_> {
    fn name(&self, position: usize) -> &str {
        &self.typing.heading.names[position]
    }

    fn label_sets(&self) -> impl Iterator<Item = &Classes> {
        self.target.raw_classes.iter().chain(self.target.targets.classes())
    }

    fn rule(&self, position: usize, cells: Cells) -> Result<(Ruling, Leads)> {
        let name = self.name(position);
        let declared = self.choices.declared[position];
        let typed = settle_type(cells, name, declared, self.typing)?;
        if let Some(reason) = typed.useless().filter(|_| !self.typing.options.as_given) {
            return Ok((Ruling::LeftOut(reason.into()), Leads::default()));
        }
        let classes = self.label_sets().next().map_or(1, |classes| classes.count);
        let bookkeeping = bookkeeping::recognise(&typed, name, self.typing.heading.named, classes);
        let is_trusted = self.choices.trusted[position];
        let leads = Leads::from_column(name, &typed, bookkeeping.as_ref(), is_trusted);
        let copy = || self.label_sets().any(|classes| typed.copies(&classes.labels)).then_some(Bookkeeping::LabelCopy);
        if !is_trusted && let Some(reason) = bookkeeping.or_else(copy) {
            return Ok((Ruling::LeftOut(format!("{reason}; data.keep would use it")), leads));
        }
        let notes = if let Typed::Levels(levels) = &typed { levels.notes(name) } else { Vec::new() };
        let many_levels = ManyLevels::of(&typed, position, self.typing.options);
        let features = typed.encode(name, declared, self.typing);
        Ok((Ruling::Used(Box::new(Used { position, features, notes, many_levels })), leads))
    }

    fn rule_on_all(&self, columns: Vec<Cells>) -> Vec<(usize, Result<(Ruling, Leads)>)> {
        let open =
            columns.into_par_iter().enumerate().filter(|(position, _)| self.choices.ruled_out[*position].is_none());
        open.map(|(position, cells)| (position, self.rule(position, cells))).collect()
    }

    /// Where a checkpoint has chosen the features. A column that cannot be read is then no fault.
    pub fn leads_only(&self, columns: Vec<Cells>, leads: &mut Leads) {
        self.rule_on_all(columns)
            .into_iter()
            .filter_map(|(_, ruling)| ruling.ok())
            .for_each(|(_, more)| leads.add(more));
    }

    pub fn select(&self, columns: Vec<Cells>, mut remarks: Remarks) -> Result<Features> {
        let mut selected = Features {
            positions: Vec::new(),
            features: Vec::new(),
            inputs: Inputs::new(Vec::new()),
            many_levels: Vec::new(),
        };
        let mut usable = Vec::new();
        for (position, outcome) in self.rule_on_all(columns) {
            let (ruling, leads) = outcome?;
            remarks.leads.add(leads);
            match ruling {
                Ruling::LeftOut(reason) => remarks.accounts[position].detail = reason,
                Ruling::Used(used) => usable.push(*used),
            }
        }
        for (first, used) in first_copies(&usable).into_iter().zip(usable) {
            if first != used.position && !self.typing.options.as_given {
                remarks.accounts[used.position].detail = format!("the same as {}", quoted(self.name(first)));
                continue;
            }
            for (feature, column) in used.features {
                selected.positions.push(used.position);
                selected.features.push(feature);
                selected.inputs.columns.push(column);
            }
            selected.many_levels.extend(used.many_levels);
            remarks.notes.extend(used.notes);
        }
        self.leave_out_leaks(&mut selected, &mut remarks);
        self.check(&selected, remarks.accounts)?;
        Ok(selected)
    }

    /// A leak stays, with a note, if the user asked for its columns or there is nothing else.
    fn leave_out_leaks(&self, selected: &mut Features, remarks: &mut Remarks) {
        let Some(numbers) = self.target.numbers().filter(|_| !self.typing.options.as_given) else { return };
        let columns = selected.inputs.columns.iter().zip(&selected.features).zip(&selected.positions);
        let suspects = columns.filter_map(|((column, feature), &index)| match (column, &feature.kind) {
            (Encoded::Numbers { values, .. }, FeatureKind::Number { .. } | FeatureKind::Boolean { .. }) => {
                Some(Suspect { index, values })
            }
            _ => None,
        });
        for leak in leaks::find(numbers, suspects.collect()) {
            let is_trusted = leak.iter().any(|&position| self.choices.trusted[position]);
            let left_out = !is_trusted && selected.has_any_besides(&leak);
            let columns = leak.iter().map(|&position| self.name(position).into()).collect();
            remarks.notes.push(Note::Leak { columns, left_out });
            for position in leak.into_iter().filter(|_| left_out) {
                selected.remove(position);
                remarks.accounts[position].detail = "a leak of the target; data.keep would use it".into();
            }
        }
    }

    fn check(&self, selected: &Features, accounts: &[ColumnAccount]) -> Result<()> {
        if selected.features.is_empty() {
            let left_out = accounts.iter().filter(|column| column.role == Role::LeftOut).take(10);
            let reasons: String =
                left_out.map(|column| format!("\n  {}: {}", quoted(&column.name), column.detail)).collect();
            let problem = format!("has no usable column besides the target{reasons}");
            return Err(Error::table(&self.typing.heading.title, problem));
        }
        let width = selected.inputs.width();
        if width > limits::INPUTS {
            let problem =
                format!("the columns make {width} inputs; the limit is {}. Lower data.max_levels", limits::INPUTS);
            return Err(Error::Limit(problem));
        }
        Ok(())
    }
}
