"""From text with positions on a page, as a PDF or OCR gives it, to paragraphs and table rows."""
