//! The JSON that `vllm bench serve` and SGLang's `bench_serving` write, in the columns of a run.

use crate::step::setting_named;
use kernelcast_features::names::column_name;
use kernelcast_features::python_json;
use serde_json::Value;
use std::collections::BTreeMap;

/// A rate decides a run that also has a limit on its requests, if they stay under this share of that limit on average.
const MAX_SHARE_OF_LIMIT: f64 = 0.8;

/// Requests that failed were not served, and the others then ran in smaller batches.
const MIN_COMPLETED_SHARE: f64 = 0.9;

pub type Fields = BTreeMap<String, String>;

/// Each object with the line on which it starts. A file has one, or a list, or one on each line.
pub fn objects(text: &str) -> Result<Vec<(u64, Value)>, serde_json::Error> {
    python_json::parse(text.trim_start_matches('\u{feff}'), |text| {
        let (mut objects, mut values) = (Vec::new(), serde_json::Deserializer::from_str(text).into_iter::<Value>());
        let (mut line, mut counted) = (1, 0);
        loop {
            let start = text.len() - text[values.byte_offset()..].trim_start().len();
            line += text[counted..start].matches('\n').count() as u64;
            counted = start;
            match values.next().transpose()? {
                Some(Value::Array(items)) => objects.extend(items.into_iter().map(|item| (line, item))),
                Some(object) => objects.push((line, object)),
                None => return Ok(objects),
            }
        }
    })
}

/// The error says why the object is no run that can be predicted.
pub fn fields_of(object: &Value) -> Result<Fields, String> {
    let mut fields = Fields::new();
    for (name, value) in object.as_object().into_iter().flatten() {
        let text = match value {
            Value::String(text) if !text.trim().is_empty() => text.trim().to_owned(),
            Value::Number(number) => number.to_string(),
            _ => continue,
        };
        let name = column_name(name);
        // Beside the limit that was set, SGLang writes the mean number of requests that it saw.
        if name != "concurrency" || object.get("max_concurrency").is_none() {
            fields.insert(setting_named(&name).to_owned(), text);
        }
    }
    if let Some(framework) = object["backend"].as_str().filter(|name| name.starts_with("sglang")) {
        fields.entry("framework".to_owned()).or_insert(framework[.."sglang".len()].to_owned());
    }
    let server = &object["server_info"];
    let server = server.get("server_args").unwrap_or(server);
    add_layout_of_sglang(&mut fields, server)?;
    add_options_of_sglang(&mut fields, server, object["accept_length"].as_f64());
    Ok(fields)
}

/// A benchmark has totals where a run has means, and writes both limits of its arrivals.
pub fn complete_benchmark(fields: &mut Fields) -> Result<(), String> {
    let number =
        |fields: &Fields, name: &str| fields.get(name)?.parse::<f64>().ok().filter(|number| number.is_finite());
    let Some(completed) = number(fields, "completed") else { return Ok(()) };
    let sent = number(fields, "num_prompts").unwrap_or(completed + number(fields, "failed").unwrap_or(0.0));
    if completed < 1.0 {
        return Err("no request of this benchmark was completed".to_owned());
    } else if completed < MIN_COMPLETED_SHARE * sent {
        return Err(format!("only {completed} of its {sent} requests were completed, so the server had another load"));
    }
    fields.insert("num_prompts".to_owned(), completed.to_string());
    for (mean, total) in [("isl", "total_input_tokens"), ("osl", "total_output_tokens")] {
        if let Some(total) = number(fields, total) {
            fields.insert(mean.to_owned(), (total / completed).to_string());
        }
    }
    let [ttft_ms, tpot_ms, osl] = ["ttft_ms", "tpot_ms", "osl"].map(|name| number(fields, name).unwrap_or(0.0));
    let limit = number(fields, "concurrency").unwrap_or(completed);
    let in_flight = number(fields, "request_rate").map(|rate| rate * (ttft_ms + (osl - 1.0) * tpot_ms) / 1e3);
    if in_flight.is_some_and(|requests| requests < MAX_SHARE_OF_LIMIT * limit || !fields.contains_key("concurrency")) {
        if let Some(burstiness) = number(fields, "burstiness").filter(|&shape| shape != 1.0) {
            return Err(format!("its burstiness is {burstiness}, and only Poisson arrivals, with 1, are modelled"));
        }
        fields.remove("concurrency");
    } else {
        fields.remove("request_rate");
        fields.insert("concurrency".to_owned(), limit.to_string());
    }
    Ok(())
}

/// SGLang's `tp_size` counts all the GPUs, also where `dp_size` copies of attention share them.
fn add_layout_of_sglang(fields: &mut Fields, server: &Value) -> Result<(), String> {
    let Some(gpus) = server["tp_size"].as_u64().filter(|_| !fields.contains_key("tp")) else { return Ok(()) };
    let [ep, pp, copies] = ["ep_size", "pp_size", "dp_size"].map(|name| server[name].as_u64().unwrap_or(1).max(1));
    if copies > 1 && (server["enable_dp_attention"] != true || ep != gpus) {
        return Err(format!(
            "the server has dp_size={copies}, which is modelled only with attention data parallelism and ep_size={gpus}"
        ));
    }
    for (name, count) in [("tp", gpus / copies), ("ep", ep), ("pp", pp)] {
        fields.insert(name.to_owned(), count.to_string());
    }
    Ok(())
}

/// SGLang counts a step's own token among those that it drafts and accepts.
fn add_options_of_sglang(fields: &mut Fields, server: &Value, accept_length: Option<f64>) {
    let mut add = |name: &str, value: String| _ = fields.entry(name.to_owned()).or_insert(value);
    for (option, name) in
        [("kv_cache_dtype", "kv_cache_dtype"), ("quantization", "quantization"), ("model_path", "model_id")]
    {
        if let Some(value) = server[option].as_str().filter(|value| *value != "auto") {
            add(name, value.to_owned());
        }
    }
    match (server.get("speculative_algorithm"), server["speculative_num_draft_tokens"].as_u64()) {
        (Some(Value::Null), _) => add("speculative_tokens", "0".to_owned()),
        (Some(_), Some(drafted)) => {
            add("speculative_tokens", drafted.saturating_sub(1).to_string());
            accept_length.into_iter().for_each(|length| add("accepted_tokens", (length - 1.0).to_string()));
        }
        _ => {}
    }
}

/// The parameters that a name such as `Qwen/Qwen3-235B-A22B` gives its LLM.
pub fn parameters_in_name(model_id: &str) -> Option<f64> {
    let name = model_id.trim_end_matches('/').rsplit('/').next()?;
    let billions = |word: &str| word.strip_suffix(['B', 'b'])?.parse::<f64>().ok();
    name.split('-').find_map(billions).map(|billions| 1e9 * billions)
}
