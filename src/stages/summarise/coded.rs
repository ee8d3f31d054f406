//! Frames in which text stands as a code: its place in the batch's dictionary, or else its row.
//!
//! Polars groups by numbers much faster than by text, and the text need not be copied in or out. A code has a meaning
//! only within its batch, so such a query cannot compare, sort or join by these columns, and can group
//! only by those that have a dictionary.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type as ArrowCode;
use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, RecordBatch, StringArray};
use polars::prelude::*;

use super::frames::{self, known_sum};
use crate::tables::{Batch, Row};

#[derive(Clone)]
pub struct Coded {
    frame: DataFrame,
    /// The texts of each column that stands as codes.
    dictionaries: Vec<(String, ArrayRef)>,
}

impl Coded {
    pub fn of<R: Row>(batch: &Batch<R>) -> Result<Self> {
        let batch = batch.arrow();
        let mut columns = Vec::new();
        let mut dictionaries = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let name = field.name();
            match codes_and_texts(array) {
                Some((codes, texts)) => {
                    columns.push(codes.with_name(name.into()).into_column());
                    dictionaries.push((name.clone(), texts));
                }
                None => columns.extend(frames::to_column(name.into(), array)),
            }
        }
        Ok(Self {
            frame: DataFrame::new(batch.num_rows(), columns)?,
            dictionaries,
        })
    }

    pub fn rows(&self) -> LazyFrame {
        self.frame.clone().lazy()
    }

    /// The same as [`known_sum`], at less than half its cost where a column has all of its values or none.
    pub fn sum(&self, name: &str) -> Expr {
        match self.frame.column(name).map(Column::null_count) {
            Ok(0) => col(name).sum(),
            Ok(unknown) if unknown == self.frame.height() => col(name).first(),
            _ => known_sum(name),
        }
    }

    /// Lets a query's result hold the codes of `column` under other names.
    pub fn also_named(mut self, column: &str, names: &[&str]) -> Self {
        if let Some(texts) = self.texts_of(column).cloned() {
            let renamed = names.iter().map(|&name| (name.into(), Arc::clone(&texts)));
            self.dictionaries.extend(renamed);
        }
        self
    }

    /// Lets a query's result hold the codes of a frame that it joins.
    pub fn with_texts_of(&self, joined: &Self) -> Self {
        let mut both = self.clone();
        both.dictionaries.extend_from_slice(&joined.dictionaries);
        both
    }

    fn texts_of(&self, column: &str) -> Option<&ArrayRef> {
        let mut all = self.dictionaries.iter();
        all.find(|(name, _)| name == column).map(|(_, texts)| texts)
    }

    /// Runs a query on these rows.
    pub fn evaluate(&self, query: LazyFrame) -> Result<Self> {
        Ok(Self {
            frame: frames::evaluate(query)?,
            dictionaries: self.dictionaries.clone(),
        })
    }

    pub fn collect<R: Row>(&self, query: LazyFrame) -> Result<Batch<R>> {
        self.evaluate(query)?.to_batch()
    }

    /// The columns that are fields of `R`.
    pub fn to_batch<R: Row>(&self) -> Result<Batch<R>> {
        let mut arrays = Vec::new();
        for field in R::COLUMNS {
            let Some(index) = self.frame.get_column_index(field.name) else {
                continue;
            };
            let series = self.frame.columns()[index].as_materialized_series();
            let array = match self.texts_of(field.name) {
                Some(texts) => to_texts(series, texts)?,
                None => frames::to_array(series, &(field.stored_type)())?,
            };
            arrays.push((field.name, array, true));
        }
        Batch::new(RecordBatch::try_from_iter_with_nullable(arrays)?)
    }
}

fn codes_and_texts(array: &ArrayRef) -> Option<(Int32Chunked, ArrayRef)> {
    let unnamed = PlSmallStr::EMPTY;
    if array.as_string_opt::<i32>().is_some() {
        let rows = Int32Chunked::from_vec(unnamed, (0..array.len() as i32).collect());
        return Some((rows, Arc::clone(array)));
    }
    let dictionary = array.as_dictionary_opt::<ArrowCode>()?;
    let keys = dictionary.keys();
    let codes = match keys.nulls() {
        None => Int32Chunked::from_slice(unnamed, keys.values()),
        Some(_) => Int32Chunked::from_iter_options(unnamed, keys.iter()),
    };
    Some((codes, Arc::clone(dictionary.values())))
}

/// A result with fewer rows than `texts` gets copies, so that it does not keep all of them in memory.
fn to_texts(codes: &Series, texts: &ArrayRef) -> Result<ArrayRef> {
    if let Ok(lists) = codes.list() {
        return to_joined_texts(lists, texts.as_string());
    }
    let codes: Int32Array = codes.i32()?.iter().collect();
    if texts.len() > codes.len() {
        return Ok(arrow_select::take::take(texts, &codes, None)?);
    }
    let dictionary = DictionaryArray::try_new(codes, Arc::clone(texts))?;
    Ok(Arc::new(dictionary))
}

/// A list of texts becomes one text, joined by spaces.
fn to_joined_texts(lists: &ListChunked, texts: &StringArray) -> Result<ArrayRef> {
    let mut joined = StringBuilder::new();
    let mut words = Vec::new();
    for list in lists.amortized_iter() {
        words.clear();
        if let Some(list) = list {
            let codes = list.as_ref().i32()?.iter().flatten();
            words.extend(codes.map(|code| texts.value(code as usize)));
        }
        joined.append_value(words.join(" "));
    }
    Ok(Arc::new(joined.finish()))
}
