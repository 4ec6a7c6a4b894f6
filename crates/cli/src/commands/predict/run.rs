//! Reads and answers a block of rows while the block before it is written.

use super::explain;
use crate::arguments::Predict;
use crate::context::Context;
use crate::exit::{Done, Failure};
use crate::sink::{Destination, Sink, answer_columns, warn_of_rows};
use crate::terminal::{print, warn};
use kernelcast_api::predict::{Answerer, Description, Descriptions, QueryOptions, Records, Replies, Reply, Summary};
use kernelcast_api::queries::Queries;
use kernelcast_api::store::BUILTIN;
use kernelcast_api::{Error, Refusal};
use kernelcast_predictor::{Basis, Models};
use kernelcast_sweep::stats::without_float_noise;
use kernelcast_sweep::{TableError, read_device_file, renamed};

pub fn run(arguments: &Predict, context: &Context) -> Result<Done, Failure> {
    let queries = Queries::parse(&arguments.queries)?;
    let models = context.models_or_builtin(arguments.models.as_deref().or(arguments.donors.as_deref()))?;
    // Without `--models`, those are the donors already.
    let other_donors = if arguments.models.is_some() { context.optional_models(&arguments.donors)? } else { None };
    let options = options(arguments, &queries, &models, other_donors.as_ref())?;
    let mut reader = queries.reader()?;
    reader.columns = renamed(&reader.columns, &arguments.rename).map_err(|problem| problem.in_file(&reader.name))?;
    let mut answerer = Answerer::new(&models, &reader.name, &reader.columns, options)?;

    let (mut block, mut summary) = (Records::new(&reader), Summary::default());
    let mut more = block.refill(&mut reader)?;
    let mut replies = answerer.answer(&block, 0..block.rows().len())?;
    let is_typed = queries.file.is_none();
    if let Some(refusal) = mistake_in_all(&replies).filter(|_| is_typed) {
        return Err(Failure::Refused(refusal));
    }
    let (path, mut explains) = (arguments.output.as_deref(), arguments.explain);
    let destination = Destination { path, format: arguments.format, is_few: is_typed && !more, is_quiet: explains };
    let mut sink = Sink::open(&destination, &reader, &answerer.renamed, &block, answer_columns())?;
    let mut next = Records::new(&reader);
    loop {
        for (row, (record, (route, reply))) in block.rows().iter().zip(replies.iter()).enumerate() {
            summary.count(record.line, route, reply);
            explains = explains && print(&explain::text(&reader, &block, row, route, reply))?;
        }
        let goes_on = more && (sink.is_open() || explains);
        let mut answer_next = || -> Result<_, Error> {
            more = next.refill(&mut reader)?;
            answerer.answer(&next, 0..next.rows().len())
        };
        let (answered, written) = rayon::join(|| goes_on.then(&mut answer_next), || write(&mut sink, &block, &replies));
        written?;
        let Some(answered) = answered else { break };
        replies = answered?;
        std::mem::swap(&mut block, &mut next);
    }
    sink.finish()?;

    reader.warnings().into_iter().for_each(warn);
    for warning in answerer.warnings() {
        warn(format_args!("{}: {warning}", reader.name));
    }
    warn_of_rows(&summary, &reader);
    Ok(Done::wholly_if(summary.unanswered == 0))
}

fn write(sink: &mut Sink, block: &Records, replies: &Replies) -> Result<(), TableError> {
    let replies: Vec<_> = replies.iter().collect();
    sink.write_block(block.rows(), |rows, emit| {
        let (mut descriptions, mut digits) = (Descriptions::default(), Digits::default());
        for &(route, reply) in &replies[rows] {
            let [latency, low, high, distance] = digits.spell(reply);
            let Description { basis, model_id, note, distance_axis, filled_in, remarks } =
                descriptions.of(route, reply);
            emit(&[latency, low, high, basis, distance, model_id, note, distance_axis, filled_in], remarks);
        }
    })
}

fn options<'a>(
    arguments: &Predict,
    queries: &Queries,
    models: &'a Models,
    other_donors: Option<&'a Models>,
) -> Result<QueryOptions<'a>, TableError> {
    let mut overrides = if queries.file.is_some() { queries.pairs.clone() } else { Vec::new() };
    overrides.extend(arguments.device.clone().map(|device| ("device".to_owned(), device)));
    overrides.extend(arguments.op.clone().map(|op| ("op".to_owned(), op)));
    // A data sheet with no donors is scaled from the models themselves.
    let wants_donors = arguments.donors.is_some() || !arguments.device_file.is_empty();
    Ok(QueryOptions {
        overrides,
        level: Some(arguments.level),
        max_distance: arguments.max_distance,
        refuse_unknown: queries.file.is_none(),
        are_embedded: arguments.models.as_deref().or(arguments.donors.as_deref()).is_none_or(|path| path == BUILTIN),
        donors: wants_donors.then_some(other_donors.unwrap_or(models)),
        sheets: arguments.device_file.iter().map(|path| read_device_file(path)).collect::<Result<_, _>>()?,
    })
}

/// The first refusal, if every row has one that `--max-distance` did not ask for.
fn mistake_in_all(replies: &Replies) -> Option<Refusal> {
    let mut first = None;
    for (_, reply) in replies.iter() {
        let refusal = reply.as_ref().err().filter(|refusal| !matches!(***refusal, Refusal::TooFar { .. }))?;
        first.get_or_insert_with(|| (**refusal).clone());
    }
    first
}

/// Buffers for the numbers of one answer.
#[derive(Default)]
struct Digits([zmij::Buffer; 4]);

impl Digits {
    /// The latency, the interval's ends and the distance.
    fn spell(&mut self, reply: &Reply) -> [&str; 4] {
        let Ok(answer) = reply else { return [""; 4] };
        let [latency, low, high, distance] = &mut self.0;
        // A prediction is computed in single precision, and more digits would only be noise.
        let latency = match answer.basis {
            Basis::Measured => latency.format(without_float_noise(answer.latency_ms)),
            _ => latency.format(answer.latency_ms as f32),
        };
        // Most answers lie inside the data.
        let distance = if answer.distance == 1.0 { "1" } else { distance.format(answer.distance) };
        let distance = distance.strip_suffix(".0").unwrap_or(distance);
        [latency, low.format(answer.low_ms as f32), high.format(answer.high_ms as f32), distance]
    }
}
