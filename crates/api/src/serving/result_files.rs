//! The JSON that `vllm bench serve` and SGLang's `bench_serving` write, in the columns of a run.

use crate::step::setting_named;
use kernelcast_features::names::column_name;
use kernelcast_features::python_json;
use serde_json::Value;
use std::collections::BTreeMap;

/// A rate decides a run that also has a limit on its requests, if they stay under this share of that limit on average.
const MAX_SHARE_OF_LIMIT: f64 = 0.8;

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
        fields.insert(setting_named(&column_name(name)).to_owned(), text);
    }
    if let Some(framework) = object["backend"].as_str().filter(|name| name.starts_with("sglang")) {
        fields.entry("framework".to_owned()).or_insert(framework[.."sglang".len()].to_owned());
    }
    let server = &object["server_info"];
    add_layout_of_sglang(&mut fields, server.get("server_args").unwrap_or(server))?;
    Ok(fields)
}

/// A benchmark has totals where a run has means, and writes both limits of its arrivals.
pub fn complete_benchmark(fields: &mut Fields) -> Result<(), String> {
    let number =
        |fields: &Fields, name: &str| fields.get(name)?.parse::<f64>().ok().filter(|number| number.is_finite());
    let Some(completed) = number(fields, "completed") else { return Ok(()) };
    if completed < 1.0 {
        return Err("no request of this benchmark was completed".to_owned());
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
