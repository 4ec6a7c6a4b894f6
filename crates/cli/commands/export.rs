pub fn run(_: &crate::arguments::Export) -> Result<super::Done, crate::error::Error> {
    Err(crate::error::Error::refused("x"))
}
