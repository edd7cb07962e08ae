;;; declared-codings.el --- a file that names its coding still has its line ends detected  -*- lexical-binding: t -*-

(dolist (head '("<!doctype html>\n<head><meta charset=\"utf-8\"></head>\n" "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                "<?xml version=\"1.0\"?>\n" "# -*- coding: utf-8 -*-\n"))
  (dolist (coding '(utf-8-dos utf-8-mac utf-8-with-signature-dos))
    (let ((file (make-temp-file "declared")))
      (let ((coding-system-for-write coding)) (write-region (concat head "é\nend\n") nil file nil 0))
      (dolist (before '("" "text"))
        (with-temp-buffer
          (insert before)
          (insert-file-contents file)
          (print (list last-coding-system-used enable-multibyte-characters (buffer-size)))))
      (delete-file file))))
