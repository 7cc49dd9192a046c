//! Parquet has no durations and no extension types. Arrow's writers store those as integers or bytes,
//! and say what they are in a schema of their own. Nor does its old INT96 say whether it is in UTC.

use std::sync::Arc;

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::Type as Physical;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::ColumnDescPtr;

/// `stored`, with what that schema adds to its meaning. Its other choices, such as dictionaries, would
/// only slow the reading.
pub(super) fn as_written(stored: &Schema, file: &FileMetaData) -> Schema {
    let read = || parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata());
    let written =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(read)).ok().and_then(Result::ok);
    let has_schema =
        file.key_value_metadata().into_iter().flatten().any(|it| it.key == ARROW_SCHEMA_META_KEY);
    // Spark and Hive write instants, and Impala what its clocks show. Arrow's schema tells which.
    let is_in_utc = !has_schema && !file.created_by().is_some_and(|it| it.starts_with("impala"));
    let mut leaves = Descriptors { rest: file.schema_descr().columns().iter(), is_in_utc };
    Schema::new(fields(stored.fields(), written.as_ref().map(|it| &it.fields()[..]), &mut leaves))
}

/// Parquet's own columns, in the order of the fields.
struct Descriptors<'a> {
    rest: std::slice::Iter<'a, ColumnDescPtr>,
    is_in_utc: bool,
}

fn fields(
    stored: &[FieldRef],
    written: Option<&[FieldRef]>,
    leaves: &mut Descriptors<'_>,
) -> Fields {
    let pairs = stored.iter().enumerate();
    pairs
        .map(|(at, it)| field(it, written.and_then(|all| all.get(at)).map(|it| &**it), leaves))
        .collect()
}

fn field(stored: &Field, written: Option<&Field>, leaves: &mut Descriptors<'_>) -> FieldRef {
    let is_leaf = nigh_arrow::children(stored.data_type()).is_none();
    let is_int96 =
        is_leaf && leaves.rest.next().is_some_and(|it| it.physical_type() == Physical::INT96);
    let written_type = written.map(Field::data_type);
    let within = written_type.and_then(nigh_arrow::children);
    let mut only =
        |inner: &FieldRef| fields(std::slice::from_ref(inner), within, leaves)[0].clone();
    let data_type = match (stored.data_type(), written_type) {
        (DataType::Struct(inner), _) => DataType::Struct(fields(inner, within, leaves)),
        (DataType::List(inner), _) => DataType::List(only(inner)),
        (DataType::Map(inner, is_sorted), _) => DataType::Map(only(inner), *is_sorted),
        (DataType::Int64, Some(duration @ DataType::Duration(_))) => duration.clone(),
        // Nanoseconds would reach only from 1677 to 2262.
        (DataType::Timestamp(..), _) if is_int96 => {
            let is_zoned =
                leaves.is_in_utc || matches!(written_type, Some(DataType::Timestamp(_, Some(_))));
            DataType::Timestamp(TimeUnit::Microsecond, is_zoned.then(|| "UTC".into()))
        }
        (same, _) => same.clone(),
    };
    // Polars writes its 128-bit integers so, in a schema that nothing else can read.
    let unknown = written.is_none() && matches!(data_type, DataType::FixedSizeBinary(_));
    let extension = written.and_then(Field::extension_type_name).or(stored.extension_type_name());
    let extension =
        extension.or(unknown.then_some("Int128, or another that only its writer knows"));
    let field = stored.clone().with_data_type(data_type);
    Arc::new(match extension.filter(|name| Some(*name) != stored.extension_type_name()) {
        Some(name) => field.with_metadata([(EXTENSION_TYPE_NAME_KEY.to_owned(), name.to_owned())]),
        None => field,
    })
}
