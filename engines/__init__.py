"""The vision-language-action model: codec, history, model, export and back ends. It knows no robot."""
