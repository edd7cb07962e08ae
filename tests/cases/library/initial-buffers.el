;;; -*- lexical-binding: t -*-
;; Starting and reading a file leave no working buffer behind.

(with-temp-buffer (insert-file-contents load-file-name))
(prin1 (get-buffer " *code-converting-work*"))
(terpri)
