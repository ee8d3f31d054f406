//! The declaration of a row, from which its struct, its schema and both conversions follow.

use anyhow::{Context, Result};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;

use super::cell::ColumnReader;

/// A row that owns its text. `View` is the same struct with text borrowed from a batch.
pub trait Row: Record<Row = Self> + Clone + Default + PartialEq + Send + Sync + 'static {
    type View<'a>: Record<Row = Self> + Clone + Default;
    type Builders: Send;
    type Readers: Send + Sync;
    const COLUMNS: &'static [Column];

    fn builders(is_stored: &dyn Fn(&str) -> bool) -> Self::Builders;
    fn arrays(builders: Self::Builders, rows: usize) -> Vec<(&'static str, ArrayRef)>;
    fn readers(batch: &RecordBatch) -> Result<Self::Readers>;
    fn view(readers: &Self::Readers, row: usize) -> Self::View<'_>;
    /// Sets the fields that have a column, and leaves the others as they are.
    fn fill_views<'a>(readers: &'a Self::Readers, rows: &[usize], views: &mut [Self::View<'a>]);
    fn owned(readers: &Self::Readers, row: usize) -> Self;
}

/// A row in either form.
pub trait Record {
    type Row: Row;
    fn store(&self, builders: &mut <Self::Row as Row>::Builders, row: usize);
}

pub struct Column {
    pub name: &'static str,
    pub doc: &'static str,
    pub stored_type: fn() -> DataType,
}

/// Where a row of a dump comes from, and what was assumed when it was read.
pub struct Origin<'a, S> {
    pub cluster: &'a mut S,
    pub path: &'a mut S,
    pub stamp: &'a mut i64,
    pub last_version: &'a mut Option<i64>,
    pub named_cluster: &'a mut Option<S>,
    pub assumed_zone: &'a mut Option<S>,
}

pub trait HasOrigin<S> {
    fn origin(&mut self) -> Origin<'_, S>;
}

/// `None` for a column without any value, which reads as one that is not there.
pub fn reader<R: ColumnReader>(batch: &RecordBatch, name: &str) -> Result<Option<R>> {
    let Some(array) = batch.column_by_name(name) else {
        return Ok(None);
    };
    let reader = R::of(array)
        .with_context(|| format!("column `{name}` has the wrong type, {}", array.data_type()))?;
    let has_values = array.null_count() < array.len();
    Ok(has_values.then_some(reader))
}

/// Declares a row. Each field becomes a column, and its doc comment the column's documentation.
///
/// Inside the struct, `Text` is a type parameter: `Job` owns its text, and `Job<&str>` borrows it.
/// `from_dump` adds the columns of an [`Origin`].
macro_rules! row {
    ($(#[doc = $about:literal])* $name:ident from_dump { $($fields:tt)+ }) => {
        row! {
            $(#[doc = $about])*
            $name {
                $($fields)+
                /// The input that the row was read from.
                path: Text,
                /// The version of that input in which the row was first read.
                stamp: i64,
                /// The last version that held the row. NULL while the newest does.
                #[serde(skip)]
                last_version: Option<i64>,
                /// The cluster that the input named. `cluster` is the one assumed when it was read.
                #[serde(skip)]
                named_cluster: Option<Text>,
                /// The zone assumed for times without an offset. NULL if the row has none.
                #[serde(skip)]
                assumed_zone: Option<Text>,
            }
        }

        impl<S> $crate::tables::HasOrigin<S> for $name<S> {
            fn origin(&mut self) -> $crate::tables::Origin<'_, S> {
                $crate::tables::Origin {
                    cluster: &mut self.cluster,
                    path: &mut self.path,
                    stamp: &mut self.stamp,
                    last_version: &mut self.last_version,
                    named_cluster: &mut self.named_cluster,
                    assumed_zone: &mut self.assumed_zone,
                }
            }
        }
    };
    (
        $(#[doc = $about:literal])*
        $name:ident {
            $($(#[doc = $doc:literal])+ $(#[serde($serde:ident)])? $field:ident: $type:ty,)+
        }
    ) => {
        $(#[doc = $about])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
        pub struct $name<Text = $crate::text::Text> {
            $($(#[doc = $doc])+ $(#[serde($serde)])? pub $field: $type,)+
        }

        // Not every kind of row is merged from several.
        #[allow(dead_code)]
        impl<S: $crate::tables::Str> $name<S> {
            /// Takes from `other` each value that is unknown here.
            pub fn fill_unknown(&mut self, other: &Self) {
                $($crate::tables::cell::fill(&mut self.$field, &other.$field);)+
            }

            /// For each field, whether it has a value.
            pub fn known_fields(&self) -> Vec<bool> {
                vec![$($crate::tables::cell::Slot::cell(&self.$field).is_some()),+]
            }
        }

        const _: () = {
            use $crate::tables::cell::{self, BuilderOf, ColumnBuilder, ReaderOf, Str};
            use $crate::tables::row::{Column, Record, Row, reader};
            type Text = $crate::text::Text;

            pub struct Builders {
                $($field: Option<BuilderOf<$type>>,)+
            }

            pub struct Readers {
                $($field: Option<ReaderOf<$type>>,)+
            }

            impl<S: Str> Record for $name<S> {
                type Row = $name;

                fn store(&self, builders: &mut Builders, row: usize) {
                    $(cell::store(&self.$field, &mut builders.$field, row);)+
                }
            }

            impl Row for $name {
                type View<'a> = $name<&'a str>;
                type Builders = Builders;
                type Readers = Readers;

                const COLUMNS: &'static [Column] = &[$(Column {
                    name: stringify!($field),
                    doc: concat!($($doc),+),
                    stored_type: <BuilderOf<$type>>::stored_type,
                },)+];

                fn builders(is_stored: &dyn Fn(&str) -> bool) -> Builders {
                    Builders {
                        $($field: is_stored(stringify!($field))
                            .then(|| ColumnBuilder::for_column(stringify!($field))),)+
                    }
                }

                fn arrays(builders: Builders, rows: usize) -> Vec<(&'static str, arrow_array::ArrayRef)> {
                    let arrays = [$(
                        builders.$field.map(|builder| (stringify!($field), builder.into_array(rows))),
                    )+];
                    arrays.into_iter().flatten().collect()
                }

                fn readers(batch: &arrow_array::RecordBatch) -> anyhow::Result<Readers> {
                    Ok(Readers { $($field: reader(batch, stringify!($field))?,)+ })
                }

                fn view(readers: &Readers, row: usize) -> $name<&str> {
                    $name { $($field: cell::read(&readers.$field, row),)+ }
                }

                fn fill_views<'a>(readers: &'a Readers, rows: &[usize], views: &mut [$name<&'a str>]) {
                    $(cell::read_each(&readers.$field, rows, views.iter_mut().map(|view| &mut view.$field));)+
                }

                fn owned(readers: &Readers, row: usize) -> Self {
                    Self { $($field: cell::read(&readers.$field, row),)+ }
                }
            }
        };
    };
}
pub(crate) use row;

/// The columns of an [`Origin`] that only base tables store.
pub const ASSUMPTIONS: &[&str] = &["last_version", "named_cluster", "assumed_zone"];

pub const INPUT: &[&str] = &["path", "stamp"];
