"""The few messages that tensorboard lacks, with only the fields that we read."""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

_INTEGER: dict[str, Any] = {"type": FieldDescriptorProto.TYPE_INT64}
_GRAPHS: dict[str, Any] = {
    "type": FieldDescriptorProto.TYPE_MESSAGE,
    "type_name": f".{MetaGraphDef.DESCRIPTOR.full_name}",
    "label": FieldDescriptorProto.LABEL_REPEATED,
}


def _message(name: str, **fields: tuple[int, dict[str, Any]]) -> Any:
    file = FileDescriptorProto(name=f"shapeinfer/{name}.proto", package="shapeinfer")
    file.dependency.append(MetaGraphDef.DESCRIPTOR.file.name)
    message = file.message_type.add(name=name)
    for field, (number, kind) in fields.items():
        message.field.add(name=field, number=number, **kind)
    added = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(added.message_types_by_name[name])


SavedModelFile = _message(
    "SavedModel", saved_model_schema_version=(1, _INTEGER), meta_graphs=(2, _GRAPHS)
)
BundleHeader = _message("BundleHeader", shards=(1, _INTEGER))
BundleEntry = _message("BundleEntry", shard=(3, _INTEGER), offset=(4, _INTEGER), size=(5, _INTEGER))
