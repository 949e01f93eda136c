//! Reading a table into a dataset, as the config asks.

use super::account::{self, Account, NumberSummary, Role};
use super::choices::Choices;
use super::roles::Typing;
use super::selection::{Features, Remarks, Selector};
use super::splitting::{Leads, Search, Timeline};
use super::target::{Target, TargetColumn};
use super::test_file::TrainingGroups;
use super::{Binding, Dataset, Schema, Unit, Units, builtin, fingerprint, near_leaks};
use crate::config::{ColumnRef, Config, DataConfig, RecipeName};
use crate::summaries::pick;
use crate::table::{Heading, Hints, Source, Table};
use crate::wording::quoted;
use crate::{Error, Note, Result};

/// Opens the file or the built-in table that a config names.
pub(crate) fn open_source(config: &Config) -> Result<Source> {
    let data = &config.data;
    let target = match &data.target {
        Some(ColumnRef::Name(name)) if data.names.is_none() => vec![name.as_str()],
        _ => Vec::new(),
    };
    match (&data.path, data.builtin) {
        (Some(path), _) => Source::open(path, data, &Hints { names: target, ..Hints::default() }),
        (None, Some(table)) => {
            Source::from_csv(builtin::csv(table, data.rows, config.seed), "the built-in table", data)
        }
        (None, None) => Err(Error::setting("data.path", "no table is given; set `path`, or `builtin = \"iris\"`")),
    }
}

/// A checkpoint's schema, and where the table has its columns.
struct Inherited<'a> {
    schema: &'a Schema,
    binding: Binding,
}

/// One table on its way to a dataset.
struct Reader<'a> {
    heading: &'a Heading,
    config: &'a Config,
    choices: Choices,
    inherited: Option<Inherited<'a>>,
    account: Account,
    leads: Leads,
}

/// How the rows hang together.
struct Structure {
    units: Units,
    /// Where the unit is a column's groups.
    groups: Option<TrainingGroups>,
    timeline: Option<Timeline>,
}

impl Dataset {
    /// Reads a table with a target. With `inherited`, a checkpoint's schema decides the features and the target's kind.
    pub fn read(source: &Source, config: &Config, inherited: Option<&Schema>) -> Result<Self> {
        let heading = &source.heading;
        let mut reader = Reader::new(heading, config, inherited)?;
        let mut wants = reader.wants();
        let skipped_leads = Leads::ask_for(&heading.names, &mut wants, config);
        let mut table = source.read(&wants)?;
        let table_hash = table.hash(heading);
        reader.account.notes.extend(drop_summaries(&mut table, source, &config.data));

        let target_column = TargetColumn { heading, position: reader.choices.target };
        let target = Target::read(&mut table, target_column, config, inherited, &mut reader.account.notes)?;
        let lines = table.lines.clone();
        let typing = Typing { heading, lines: &lines, options: &config.data };
        reader.leads = Leads::from_skipped(&table, &skipped_leads, typing);
        let folds = reader.choices.folds.map(|column| typing.complete_levels(&table, column)).transpose()?;
        let times = reader.choices.time.map(|column| typing.times(&table, column)).transpose()?;
        let given = reader.choices.groups.map(|column| TrainingGroups::given(&table, column, typing)).transpose()?;

        let mut features = reader.features(table, &target, typing)?;
        let structure = reader.structure(&mut features, &target, given, times);
        let is_plain = config.training.recipe == Some(RecipeName::Plain);
        let mut dataset = Self {
            schema: reader.schema(&features, &target),
            inputs: features.inputs,
            targets: target.targets,
            own_rows: lines.len(),
            lines,
            units: structure.units,
            folds: folds.map(|levels| levels.codes),
            timeline: structure.timeline,
            account: reader.account,
            hashes: vec![table_hash],
            rows_hash: String::new(),
            many_levels: if is_plain { Vec::new() } else { features.many_levels },
        };
        if config.data.drop_incomplete {
            dataset.drop_incomplete_rows(inherited.is_none(), &heading.title)?;
        }
        if let Some(values) = dataset.targets.numbers().filter(|_| !config.data.as_given) {
            target_column.check_spread(values)?;
        }
        dataset.add_level_effects(&mut features.positions);
        dataset.complete_account(&features.positions);
        if !config.data.as_given {
            let cautions = account::cautions(&dataset.schema, &dataset.inputs, &dataset.account.classes);
            dataset.account.notes.extend(cautions);
            dataset.account.notes.extend(near_leaks::find(&dataset));
        }
        let row_hashes = dataset.inputs.row_hashes();
        dataset.rows_hash = fingerprint(&row_hashes);
        if let Some(path) = &config.evaluation.test {
            let groups = structure.groups.map(|groups| groups.with_names(source)).transpose()?;
            dataset.append_test_file(path, config, groups, &row_hashes)?;
        }
        Ok(dataset)
    }

    fn drop_incomplete_rows(&mut self, remove_indicators: bool, title: &str) -> Result<()> {
        let kept = self.inputs.complete_rows();
        self.account.notes.push(Note::IncompleteRows { rows: self.own_rows - kept.len() });
        self.own_rows = kept.len();
        self.inputs = self.inputs.pick(&kept);
        self.targets = self.targets.pick(&kept);

        self.units = self.units.pick(&kept);
        self.lines = pick(&self.lines, &kept);
        self.many_levels.iter_mut().for_each(|category| category.codes = pick(&category.codes, &kept));
        self.folds.iter_mut().for_each(|folds| *folds = pick(folds, &kept));
        self.timeline.iter_mut().for_each(|timeline| timeline.times = pick(&timeline.times, &kept));
        if remove_indicators {
            let features = self.schema.features.iter_mut().zip(&mut self.inputs.columns);
            features.for_each(|(feature, column)| feature.drop_indicator(column));
        }
        let has_one_class = self.targets.classes().is_some_and(|classes| classes.present(&self.all_own_rows()) < 2);
        if kept.is_empty() || has_one_class {
            let problem = "the complete rows have under two values of the target; unset data.drop_incomplete";
            return Err(Error::table(title, problem));
        }
        Ok(())
    }

    fn complete_account(&mut self, positions: &[usize]) {
        let counts = self.targets.classes().map(|classes| classes.counts(&self.all_own_rows())).unwrap_or_default();
        let account = &mut self.account;
        let features = &self.schema.features;
        let mut start = 0;
        for same in positions.chunk_by(|position, next| position == next) {
            let span = start..start + same.len();
            start = span.end;
            account::describe(&features[span.clone()], &self.inputs.columns[span], &mut account.columns[same[0]]);
        }
        account.rows = self.own_rows;
        account.classes = self.schema.labels.classes.iter().cloned().zip(counts).collect();
        account.numbers = self.targets.numbers().map(NumberSummary::of);
    }
}

impl<'a> Reader<'a> {
    fn new(heading: &'a Heading, config: &'a Config, inherited: Option<&'a Schema>) -> Result<Self> {
        let choices = Choices::resolve(heading, config)?;
        let bind = |schema: &'a Schema| schema.bind(heading, false).map(|binding| Inherited { schema, binding });
        let inherited = inherited.map(bind).transpose()?;
        let mut needed = inherited.iter().flat_map(|inherited| &inherited.binding.features);
        if let Some(&column) = needed.find(|&&column| choices.ruled_out[column].is_some()) {
            let problem = format!("the checkpoint needs {} as a feature", quoted(&heading.names[column]));
            return Err(Error::setting("training.start_from", problem));
        }
        let account =
            Account { format: heading.format.clone(), columns: choices.accounts(heading), ..Account::default() };
        Ok(Self { heading, config, choices, inherited, account, leads: Leads::default() })
    }

    fn wants(&self) -> Vec<crate::table::Want> {
        let task = self.inherited.as_ref().map(|inherited| inherited.schema.task).or(self.config.data.task);
        let mut wants = self.choices.wants(task);
        if let Some(Inherited { binding, .. }) = &self.inherited {
            binding.features.iter().for_each(|&column| wants[column] = binding.wants[column]);
        }
        wants
    }

    fn features(&mut self, table: Table, target: &Target, typing: Typing) -> Result<Features> {
        let selector = Selector { typing, choices: &self.choices, target };
        let Some(Inherited { schema, binding }) = &self.inherited else {
            let Account { columns, notes, .. } = &mut self.account;
            return selector.select(table.columns, Remarks { accounts: columns, notes, leads: &mut self.leads });
        };
        let (inputs, surprises) = schema.encode(&table, binding, self.heading)?;
        self.account.notes.extend(surprises.notes());
        selector.leads_only(table.columns, &mut self.leads);
        let mut features = schema.features.clone();
        for (feature, &position) in features.iter_mut().zip(&binding.features) {
            feature.name.clone_from(&self.heading.names[position]);
        }
        Ok(Features { positions: binding.features.clone(), features, inputs, many_levels: Vec::new() })
    }

    fn structure(
        &mut self,
        features: &mut Features,
        target: &Target,
        given: Option<TrainingGroups>,
        times: Option<Vec<f64>>,
    ) -> Structure {
        if let Some((column, times)) = self.choices.time.zip(times.as_deref()) {
            self.leads.set_time(&self.heading.names[column], times);
        }
        let observed = features.inputs.without_level_effects();
        let search = Search {
            inputs: &observed,
            names: features.features.iter().take(observed.columns.len()).map(|feature| feature.name.as_str()).collect(),
            strata: &target.targets.strata(),
            numbers: target.targets.numbers(),
            leads: &self.leads,
            config: self.config,
        };
        let units = search.units(given.as_ref().and_then(TrainingGroups::name_and_levels));
        let timeline = times.map(|times| search.timeline(times));
        let groups = given.or_else(|| self.found_groups(&units, features));
        Structure { units, groups, timeline }
    }

    /// A column that identifies subjects is no feature, since new subjects have other values.
    fn found_groups(&mut self, units: &Units, features: &mut Features) -> Option<TrainingGroups> {
        let Unit::Group { column } = &units.unit else { return None };
        let position = self.heading.position_of(column)?;
        if self.inherited.is_none() && !self.choices.trusted[position] && features.has_any_besides(&[position]) {
            features.remove(position);
        }
        self.account.columns[position].role = Role::Splitting;
        self.account.columns[position].detail = "groups, since it identifies subjects and repeats".into();
        Some(TrainingGroups::found(column, position, self.config.data.match_case))
    }

    fn schema(&self, features: &Features, target: &Target) -> Schema {
        Schema {
            columns: self.heading.names.clone(),
            named: self.heading.named,
            decimal_comma: self.heading.notation.decimal_comma,
            target: self.heading.names[self.choices.target].clone(),
            task: target.targets.task(),
            features: features.features.clone(),
            labels: target.labels.clone(),
        }
    }
}

/// Drops the rows that summarise the others, and names all that was skipped around the table.
pub(super) fn drop_summaries(table: &mut Table, source: &Source, options: &DataConfig) -> Vec<Note> {
    let summaries = if options.as_given { Vec::new() } else { table.drop_summaries(&source.heading) };
    [source.notes(), summaries].concat()
}
