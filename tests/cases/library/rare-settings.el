;;; -*- lexical-binding: t -*-
;; Variables that few programs set, and the primitives that heed or ignore them.
(dolist (setting '(nil t 2 other))
  (with-temp-buffer
    (insert "a\rb\né\r\rd")
    (setq selective-display setting)
    (narrow-to-region 3 8)
    (print (list (line-number-at-pos) (line-number-at-pos nil t) (line-number-at-pos 5)))))
(let ((float-output-format "%.2e"))
  (print (list (json-serialize [1.5 100.0 1e21 -0.0]) (number-to-string 1.5))))
(dolist (meta-prefix-char '(27 24))
  (print (mapcar #'key-description '([?\M-a ?\C-x ?a 27 ?b] [24 24 ?a 27] [27 27 ?a 24]))))
