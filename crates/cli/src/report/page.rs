//! Puts a page's data, its scripts and uPlot into one file.

use serde_json::Value;

pub fn page(title: &str, data: Value, blocks: Vec<Value>, scripts: &[&str]) -> String {
    // With no `<`, no text from a table can end its element.
    let element = |id: &str, value: Value| {
        format!(
            "<script type=\"application/json\" id=\"{id}\">{}</script>\n",
            shortened(value).to_string().replace('<', "\\u003c")
        )
    };
    let mut elements = element("data", data);
    elements.extend(blocks.into_iter().enumerate().map(|(index, block)| element(&format!("data-{index}"), block)));
    let library = format!("/*!\n{}*/\n{}", include_str!("uplot/LICENSE"), include_str!("uplot/uPlot.iife.min.js"));
    let script = [&library, include_str!("page.js"), include_str!("chart.js"), &scripts.concat()].concat();
    let style = [include_str!("uplot/uPlot.min.css"), include_str!("page.css")].join("\n");
    // The data goes in last, so that nothing in it is taken for a placeholder.
    let page =
        include_str!("page.html").replace("TITLE", title).replace("/*STYLE*/", &style).replace("/*SCRIPT*/", &script);
    page.replace("<!--DATA-->", &elements)
}

/// Single precision keeps the numbers short. Whole numbers, which may be sizes, stay exact.
fn shortened(value: Value) -> Value {
    use Value::{Array, Number, Object};
    match value {
        Number(number) if number.is_f64() => match number.as_f64().unwrap_or_default() {
            whole if whole.fract() == 0.0 && whole.abs() < 1e15 => (whole as i64).into(),
            other => (other as f32).to_string().parse::<f64>().ok().into(),
        },
        Array(items) => items.into_iter().map(shortened).collect(),
        Object(fields) => Object(fields.into_iter().map(|(name, value)| (name, shortened(value))).collect()),
        other => other,
    }
}
