"""Moved to `kit.loose`."""

from asz_collector.dialects.kit.loose import Object as Object
from asz_collector.dialects.kit.loose import as_object as as_object
from asz_collector.dialects.kit.loose import as_objects as as_objects
from asz_collector.dialects.kit.loose import as_text as as_text
from asz_collector.dialects.kit.loose import embedded_json as embedded_json
from asz_collector.dialects.kit.loose import images_of as images_of
from asz_collector.dialects.kit.loose import texts_of as texts_of
from asz_collector.dialects.kit.loose import todos_of as todos_of
