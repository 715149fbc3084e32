//! Warren's page. It feeds the broker time and actions, and draws what the broker reports.

pub mod browser;

pub mod icons;

pub mod picture;

pub mod shell;
