;;; wrong-arguments.el --- errors for arguments of the wrong type or range  -*- lexical-binding: t; coding: utf-8 -*-

(defmacro try (&rest forms)
  `(dolist (form ',forms)
     (let ((print-escape-newlines t))
       (prin1 (condition-case err (eval form t) (error err)))
       (terpri))))

(try
 (with-temp-buffer (insert "abc") (get-char-property 9 'face)))

(try
 (with-temp-buffer (insert "abc") (field-end 9)))

(try
 (get-char-property 9 'face "abc"))

(try
 (ccl-program-p [1 2]))

(try
 (coding-system-put nil :x 1))

(try
 (set-coding-system-priority nil))

(try
 (keyboard-coding-system 2))

(try
 (terminal-coding-system 2))

(try
 (sort-charsets '(ascii 2)))

(try
 (sort-charsets 2))

(try
 (color-gray-p "red" 2))

(try
 (try-completion "a" 1.5))

(try
 (all-completions "a" "b"))

(try
 (key-description 2))

(try
 (internal-lisp-face-empty-p "nonesuch"))

(try
 (internal-get-lisp-face-attribute 'bold :weight 2))

(try
 (find-buffer 'nonesuch 1))

(try
 (insert-buffer-substring nil))

(try
 (with-temp-buffer (insert-byte 65 nil) (buffer-string)))

(try
 (object-intervals nil))

(try
 (with-temp-buffer (insert "a") (translate-region-internal 1 1 nil)))

(try
 (json-parse-string "1" :object-type 'vector))

(try
 (json-parse-string "1" :array-type 'vector))

(try
 (json-parse-string "1" :kind 'vector))

(try
 (json-serialize 1 :kind 'vector))
