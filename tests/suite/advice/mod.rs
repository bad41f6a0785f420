//! Each error that advises a call or an option, and that advice taken.

/// Asserts that a call fails with a phrase in its message, and that each way out succeeds.
macro_rules! follow {
    ($phrase:literal, $refused:expr => $($way_out:expr),+ $(,)?) => {{
        let message = $refused.map(drop).expect_err($phrase).to_string();
        assert!(message.contains($phrase), "{message:?} lacks {:?}", $phrase);
        $($way_out.map(drop).unwrap_or_else(|error| panic!("after {message:?}, `{}`: {error}", stringify!($way_out)));)+
    }};
}

mod family;
mod fits;
mod questions;
mod readers;
mod tables;
